package dashboard

import (
	"cmp"
	"net/http"
	"slices"

	"agentaudit/chain"
	"agentaudit/cmd/internal/render"
	"agentaudit/recorder/query"
)

// telling answers from the story of the session that a request names. The story grows with the next
// request, so the answer is encoded before that may begin.
func (s *Server) telling(answer func(*query.Story, *http.Request) any) endpoint {
	return s.reading(func(snapshot *query.Snapshot, r *http.Request) (any, error) {
		session, err := snapshot.Session(cmp.Or(r.FormValue("session"), query.Last), query.Filter{})
		if err != nil {
			return nil, err
		}
		s.narrating.Lock()
		defer s.narrating.Unlock()
		story, err := s.narrator.Tell(snapshot, session)
		if err != nil {
			return nil, err
		}
		return encode(answer(story, r))
	})
}

// timeline is a story without the insides of its steps, and with its lists cut short.
type timeline struct {
	Story query.Story              `json:"story"`
	Steps []stepLine               `json:"steps"`
	Files map[query.Place]fileList `json:"files"`
	// Totals has the whole length of each list.
	Totals struct {
		Steps       int `json:"steps"`
		Findings    int `json:"findings"`
		Contacts    int `json:"contacts"`
		Tests       int `json:"tests"`
		Permissions int `json:"permissions"`
		BlindSpots  int `json:"blind_spots"`
	} `json:"totals"`
}

type stepLine struct {
	query.Step
	Activity activity `json:"activity"`
}

func timelineOf(story *query.Story, r *http.Request) any {
	t, view := timeline{Story: *story}, viewOf(r)
	t.Story.Steps, t.Story.SecretReads, t.Totals.Steps = nil, nil, len(story.Steps)
	first, call := len(story.Steps)-number(r, "steps", 200), r.FormValue("call")
	for i, step := range story.Steps {
		if i >= first || step.ToolCallID == call && step.Tool != "" {
			line := stepLine{Step: *step}
			line.Input, line.Output, line.Processes = nil, "", nil
			_, line.Activity = view.step(step)
			t.Steps = append(t.Steps, line)
		}
	}
	findings := slices.DeleteFunc(slices.Clone(story.Findings), func(f *query.Finding) bool { return !view.routine && !f.Flagged })
	permissions := slices.DeleteFunc(slices.Clone(story.Permissions), func(p *query.Permission) bool {
		return !view.routine && p.By == chain.ByAgent && p.Answer == chain.AnswerAllow
	})
	most := number(r, "most", 8)
	t.Story.Files, t.Files = nil, view.files(story.Files)
	t.Story.Findings, t.Totals.Findings = lastOf(findings, most)
	t.Story.Contacts, t.Totals.Contacts = lastOf(story.Contacts, most)
	t.Story.Tests, t.Totals.Tests = lastOf(story.Tests, most)
	t.Story.Permissions, t.Totals.Permissions = lastOf(permissions, most)
	t.Story.BlindSpots, t.Totals.BlindSpots = lastOf(story.BlindSpots, most)
	return t
}

type fileList struct {
	Lines []render.FileLine `json:"lines"`
	Total int               `json:"total"`
}

func (v *view) files(all []query.FileChange) map[query.Place]fileList {
	places, lists := map[query.Place][]query.FileChange{}, map[query.Place]fileList{}
	for _, f := range all {
		if v.routine || f.Place != query.Temporary && f.Change != query.Transient {
			places[f.Place] = append(places[f.Place], f)
		}
	}
	room := map[query.Place]int{query.InProject: 16, query.Outside: 8, query.Unplaced: 16, query.Temporary: 4}
	for place, changes := range places {
		lists[place] = fileList{render.FoldFiles(changes, room[place]), len(changes)}
	}
	return lists
}

func lastOf[T any](all []T, most int) ([]T, int) { return all[max(len(all)-most, 0):], len(all) }

// stepBody is the inside of a step.
type stepBody struct {
	Step      query.Step `json:"step"`
	Processes []process  `json:"processes"`
	Activity  activity   `json:"activity"`
}

func stepOf(story *query.Story, r *http.Request) any {
	at := slices.IndexFunc(story.Steps, func(step *query.Step) bool { return step.ToolCallID == r.FormValue("call") })
	if at < 0 {
		return nil // it is one of very many, and old
	}
	body, view := stepBody{Step: *story.Steps[at]}, viewOf(r)
	view.room = number(r, "most", 100)
	body.Processes, body.Activity = view.step(&body.Step)
	body.Step.Processes = nil
	return body
}
