package dashboard

import (
	"net/http"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/analytics"
	"agentaudit/recorder/query"
)

// list is the start of something that may be long.
type list[T any] struct {
	Items []T  `json:"items"`
	More  bool `json:"more"`
}

// take lists as many results as the request asks for.
func take[R, T any](r *http.Request, results func(func(R, error) bool), convert func(R) T) (l list[T], err error) {
	most := number(r, "most", 50)
	for result, err := range results {
		if l.More = len(l.Items) == most; err != nil || l.More {
			return l, err
		}
		l.Items = append(l.Items, convert(result))
	}
	return l, nil
}

func sessions(s *query.Snapshot, r *http.Request) (any, error) {
	return take(r, s.NewestSessions(query.Filter{Project: r.FormValue("project")}), func(session query.Session) query.Session { return session })
}

// hit is a record that a search found.
type hit struct {
	Seq       int64      `json:"seq"`
	Timestamp string     `json:"timestamp"`
	SessionID string     `json:"session_id"`
	Type      chain.Type `json:"type"`
	Actor     string     `json:"actor"`
	Summary   []string   `json:"summary"` // plain and matching parts in turn
	Excerpt   []string   `json:"excerpt"` // likewise, of the detail
	hitDetail
}

type hitDetail struct {
	ToolCallID string          `json:"tool_call_id"`
	Decision   *chain.Decision `json:"decision,omitzero"`
}

func search(s *query.Snapshot, r *http.Request) (any, error) {
	pattern, err := query.Compile(r.FormValue("q"), query.PatternOptions{IgnoreCase: true, Fixed: r.FormValue("regexp") == ""})
	if err != nil {
		return nil, failure{http.StatusBadRequest, err.Error()}
	}
	f := query.Filter{Session: r.FormValue("session"), Warned: r.FormValue("warned") != ""}
	if t := r.FormValue("type"); t != "" {
		f.Types = []chain.Type{chain.Type(t)}
	}
	return take(r, s.Grep(query.Search{Filter: f, Pattern: pattern, NewestFirst: true}), func(h query.Hit) hit {
		detail, _ := chain.Decode[struct { // a stand-in has none
			hitDetail
			query.Subject
		}](h.Record)
		summary, excerpt := detail.Describe(h.Record), pattern.Excerpt(h.Record)
		if strings.Contains(summary, excerpt) {
			excerpt = ""
		}
		// Each string is copied, or it would keep all the records that were read with it in memory.
		return hit{
			h.Seq, strings.Clone(h.Timestamp), strings.Clone(h.SessionID), chain.Type(strings.Clone(string(h.Type))), strings.Clone(h.Actor),
			split(pattern, summary), split(pattern, excerpt), detail.hitDetail,
		}
	})
}

// split cuts text at the start and the end of each match, and keeps to what lies near the first.
func split(pattern *query.Pattern, text string) (parts []string) {
	const before, most = 80, 600
	if spans := pattern.Spans(text); len(spans) > 0 && spans[0][0] > before {
		text = "…" + text[spans[0][0]-before:]
	}
	if len(text) > most {
		text = text[:most] + "…"
	}
	text = strings.Clone(strings.ToValidUTF8(text, ""))
	at := 0
	for _, span := range pattern.Spans(text) {
		parts, at = append(parts, text[at:span[0]], text[span[0]:span[1]]), span[1]
	}
	return append(parts, text[at:])
}

type stats struct {
	analytics.Report
	Days     []analytics.Row `json:"days"`
	Projects []analytics.Row `json:"projects"`
}

func (s *Server) stats(snapshot *query.Snapshot, r *http.Request) (any, error) {
	zone, err := time.LoadLocation(r.FormValue("zone"))
	if err != nil {
		zone = time.Local // the browser knows a zone that this machine does not
	}
	since, _, err := query.ParseTime(r.FormValue("since"), time.Now().In(zone))
	if err != nil {
		return nil, failure{http.StatusBadRequest, "since: " + err.Error()}
	}
	tally, err := analytics.Sum(s.DataDir, snapshot, query.Filter{Since: since}, zone)
	return stats{tally.Report(), tally.Rows(analytics.ByDay), tally.Rows(analytics.ByProject)}, err
}
