package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
	"agentaudit/supervise/approval"
)

// pulse is what may change at any moment.
type pulse struct {
	Version    string              `json:"version"` // differs whenever the rest does
	Home       string              `json:"home"`
	Store      string              `json:"store"` // differs after anything but an append
	LastSeq    int64               `json:"last_seq"`
	Archived   int64               `json:"archived"` // records
	Quarantine string              `json:"quarantine"`
	Waiting    []approval.Question `json:"waiting"`
}

// pulse answers once something differs from what the page has seen, or after a while. It polls,
// because a question goes when its supervisor does, and nothing announces that.
func (s *Server) pulse(r *http.Request) (any, error) {
	poll, enough := time.NewTicker(250*time.Millisecond), time.After(25*time.Second)
	defer poll.Stop()
	for {
		p, err := s.takePulse()
		if err != nil || p.Version != r.FormValue("seen") {
			return p, err
		}
		select {
		case <-poll.C:
		case <-enough:
			return p, nil
		case <-r.Context().Done():
			return p, nil
		}
	}
}

func (s *Server) state() (state store.State, err error) {
	err = s.read(func(snapshot *query.Snapshot) error { state = snapshot.State(); return nil })
	if errors.Is(err, store.ErrNoStore) {
		err = nil
	}
	return state, err
}

func (s *Server) takePulse() (p pulse, err error) {
	// A store that cannot be read must not hide the held calls. The chain's status says what is wrong.
	state, _ := s.state()
	p = pulse{Home: s.Home, Store: fmt.Sprint(state.ID, " ", state.Changed), LastSeq: state.Last, Quarantine: state.Quarantine}
	p.Archived = state.Stored.Within(1, state.Pruned).Count()
	p.Version = fmt.Sprint(p.Store, " ", p.LastSeq)
	p.Waiting, err = approval.Waiting(s.DataDir)
	for _, question := range p.Waiting {
		p.Version += " " + question.ID
	}
	return p, err
}

func (s *Server) answer(r *http.Request) (any, error) {
	answer := r.PostFormValue("answer")
	if answer != "approve" && answer != "deny" {
		return nil, failure{http.StatusBadRequest, "the answer is approve or deny"}
	}
	return approval.Reply(s.DataDir, r.PostFormValue("id"), answer == "approve")
}
