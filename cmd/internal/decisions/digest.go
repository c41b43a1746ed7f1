package decisions

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/query"
	"agentaudit/supervise/approval"
	"agentaudit/supervise/policy"
	"agentaudit/supervise/redact"
)

// Digest is what audit digest lists. Both lists are oldest first.
type Digest struct {
	Waiting, Flagged []*Entry
	More             bool // earlier calls were flagged too
}

// Entry is a tool call, or a process outside any, with all that was flagged in it. It is a
// line of audit digest --json.
type Entry struct {
	State      string    `json:"state"`             // waiting or flagged
	ID         string    `json:"id,omitzero"`       // while it waits
	Deadline   time.Time `json:"deadline,omitzero"` // while it waits
	Timestamp  string    `json:"timestamp"`
	SessionID  string    `json:"session_id"`
	ToolCallID string    `json:"tool_call_id,omitzero"`
	Actor      string    `json:"actor"`
	Summary    string    `json:"summary"`

	// These are of the gravest decision.
	Score   float64       `json:"score"`
	Action  chain.Action  `json:"action"`
	Outcome chain.Outcome `json:"outcome,omitzero"`
	Reason  string        `json:"reason"`

	Filters []entryFilter `json:"filters"`
	Silence []string      `json:"silence"` // settings lines

	ended bool // its tool record, which names it best, has been seen
}

type entryFilter struct {
	chain.FilterScore
	Count   int    `json:"count"` // of system calls
	Subject string `json:"subject,omitzero"`

	subjects []policy.Subject
}

// mostSubjects is how many rules are suggested for one filter. More files share their folder's.
const mostSubjects = 3

// flaggedDetail is what every kind of flagged record has.
type flaggedDetail struct {
	chain.Origin
	Decision chain.Decision `json:"decision"`
}

// review gathers a digest.
type review struct {
	store     *query.Snapshot
	filter    query.Filter
	configFor func(project string) policy.Config
	masker    *redact.Masker // a recorded $TOKEN is expanded with this shell's

	sessions map[string]reviewedSession
	policies map[string]*policy.Policy // by project
}

type reviewedSession struct {
	project  string
	firstSeq int64
	policy   *policy.Policy
}

// Gather returns those of the questions that the filter lets through, and the last flagged calls
// (all if last is 0). configFor gives the policy that a project has now.
func Gather(store *query.Snapshot, filter query.Filter, questions []approval.Question, last int, configFor func(project string) policy.Config) (*Digest, error) {
	r := review{
		store: store, filter: filter, configFor: configFor, masker: redact.New(configFor("").Env),
		sessions: map[string]reviewedSession{}, policies: map[string]*policy.Policy{},
	}
	digest := &Digest{Waiting: r.waiting(questions)}
	var err error
	digest.Flagged, digest.More, err = r.flagged(last)
	return digest, err
}

func (r *review) sessionOf(id string) reviewedSession {
	if session, ok := r.sessions[id]; ok {
		return session
	}
	// A session that asks at once may not be in the store yet. The rules were checked on loading.
	stored, _ := r.store.Session(id, query.Filter{})
	if r.policies[stored.Project] == nil {
		r.policies[stored.Project], _ = policy.New(r.configFor(chain.Bytes(stored.Project)))
	}
	r.sessions[id] = reviewedSession{stored.Project, stored.FirstSeq, r.policies[stored.Project]}
	return r.sessions[id]
}

func (r *review) waiting(questions []approval.Question) (entries []*Entry) {
	for _, q := range questions {
		if r.filter.Session != "" && q.SessionID != r.filter.Session || r.filter.Project != "" && r.sessionOf(q.SessionID).project != r.filter.Project {
			continue
		}
		entry := &Entry{State: "waiting", ID: q.ID, Deadline: q.Deadline, SessionID: q.SessionID, ToolCallID: q.ToolCallID}
		r.add(entry, &q.Attempt, &q.Decision)
		entry.Actor, entry.Summary = cmp.Or(q.Tool, entry.Actor), cmp.Or(q.Call, entry.Summary)
		r.finish(entry)
		entries = append(entries, entry)
	}
	return entries
}

func (r *review) flagged(last int) (entries []*Entry, more bool, err error) {
	byCall := map[string]*Entry{}
	filter := r.filter
	filter.Flagged = true
	oldest := int64(-1) // the first record of the sessions that are shown
	for record, err := range r.store.Newest(filter) {
		if err != nil {
			return nil, false, err
		}
		detail, err := chain.Decode[flaggedDetail](record)
		if err != nil {
			return nil, false, err
		}
		key := record.SessionID + " " + cmp.Or(detail.ToolCallID, strconv.Itoa(detail.PID))
		entry := byCall[key]
		if entry == nil && last > 0 && len(entries) == last {
			if more = true; record.Seq < oldest {
				break
			}
			continue
		}
		if entry == nil {
			entry = &Entry{State: "flagged", SessionID: record.SessionID, ToolCallID: detail.ToolCallID}
			byCall[key], entries = entry, append(entries, entry)
			if first := r.sessionOf(record.SessionID).firstSeq; oldest < 0 || first < oldest {
				oldest = first
			}
		}
		r.add(entry, record, &detail.Decision)
	}
	for _, entry := range entries {
		r.finish(entry)
	}
	slices.Reverse(entries)
	return entries, more, nil
}

// add counts a record, which is older than those that the entry has.
func (r *review) add(entry *Entry, record *chain.Record, decision *chain.Decision) {
	entry.Timestamp = record.Timestamp
	if isCall := record.Type == chain.TypeTool; isCall || !entry.ended {
		entry.Actor, entry.Summary, entry.ended = record.Actor, record.Summary, isCall
	}
	if decision.Score > entry.Score {
		entry.Score, entry.Action, entry.Outcome, entry.Reason = decision.Score, decision.Action, decision.Outcome, decision.Reason
	}
	for _, score := range decision.Filters {
		i := slices.IndexFunc(entry.Filters, func(f entryFilter) bool { return f.Name == score.Name })
		if i < 0 {
			i, entry.Filters = len(entry.Filters), append(entry.Filters, entryFilter{FilterScore: score})
		}
		if record.Type != chain.TypeTool {
			entry.Filters[i].Count++
		}
		for _, subject := range r.sessionOf(entry.SessionID).policy.SubjectsOf(record, score.Name) {
			entry.Filters[i].note(subject)
		}
	}
}

func (f *entryFilter) note(subject policy.Subject) {
	covers := func(known policy.Subject) bool {
		return known.String() == subject.String() || known.Path != "" && strings.HasPrefix(subject.Path, known.Path+"/")
	}
	switch {
	case slices.ContainsFunc(f.subjects, covers):
	case len(f.subjects) < mostSubjects:
		f.subjects = append(f.subjects, subject)
	case subject.Path != "":
		for _, known := range f.subjects {
			for known.Path != "" && len(subject.Path) > 1 && !strings.HasPrefix(known.Path+"/", subject.Path+"/") {
				subject.Path = filepath.Dir(subject.Path)
			}
		}
		f.subjects = append(slices.DeleteFunc(f.subjects, func(known policy.Subject) bool { return known.Path != "" }), subject)
	}
}

// finish words an entry's subjects, and the settings lines for them.
func (r *review) finish(entry *Entry) {
	for i := range entry.Filters {
		filter := &entry.Filters[i]
		var subjects []string
		for _, subject := range filter.subjects {
			subjects = append(subjects, chain.Text(r.masker.Text(subject.String())))
			entry.Silence = appendNew(entry.Silence, r.sessionOf(entry.SessionID).policy.Silence(filter.Name, subject))
		}
		filter.Subject = strings.Join(subjects, ", ")
	}
}
