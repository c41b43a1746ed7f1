package query

import (
	"fmt"
	"testing"

	"agentaudit/chain"
)

func TestRoutineCrowdsNothingOutOfAStory(t *testing.T) {
	teller, seq := newTeller(Session{}, "", false), int64(0)
	teller.keepAfter = 4 * mostListed
	take := func(kind chain.Type, d detail) {
		seq++
		teller.take(&entry{&chain.Record{Seq: seq, SessionSeq: seq, Type: kind}, d})
	}
	call := func(id string, by chain.Authority, action chain.Action) {
		origin := chain.Origin{ToolCallID: id}
		take(chain.TypePermission, detail{Origin: origin, By: by, Answer: chain.AnswerAllow})
		take(chain.TypeTool, detail{Origin: origin, Scored: chain.Scored{Decision: &chain.Decision{Action: action, Filters: []chain.FilterScore{{Name: "filter"}}}}})
	}
	for n := range 2 * mostListed {
		call(fmt.Sprint(n), chain.ByAgent, chain.ActionAllow)
	}
	call("last", chain.ByUser, chain.ActionQueue)
	teller.settle()
	finding, permission, step := teller.Findings[len(teller.Findings)-1], teller.Permissions[len(teller.Permissions)-1], teller.Steps[len(teller.Steps)-1]
	if !finding.Flagged || permission.By != chain.ByUser || step.ToolCallID != "last" || len(teller.steps) > mostListed+1 || !teller.Truncated {
		t.Errorf("the last of %d steps is %+v, with %+v and %+v", len(teller.steps), step, finding, permission)
	}
}
