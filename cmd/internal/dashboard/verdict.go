package dashboard

import (
	"net/http"
	"time"
)

// Verdict is the outcome of verifying the chain.
type Verdict struct {
	Records  int64     `json:"records"`
	LastSeq  int64     `json:"last_seq"`
	Problems []string  `json:"problems"`
	Proven   []string  `json:"proven"`
	Checked  time.Time `json:"checked"`
}

// chainKey says when the chain is verified again: once it has had more than appends, or on request.
type chainKey struct {
	id         string
	changed    int64
	quarantine string
}

func (s *Server) chain(r *http.Request) (any, error) {
	state, _ := s.state() // verifying says what is wrong
	key := chainKey{state.ID, state.Changed, state.Quarantine}
	s.verifying.Lock()
	defer s.verifying.Unlock()
	if s.verified == nil || *s.verified != key || r.FormValue("again") != "" {
		s.verified = nil
		verdict, err := s.Verify(r.Context())
		if err != nil {
			return nil, err
		}
		verdict.Checked = time.Now()
		s.verified, s.verdict = &key, verdict
	}
	return s.verdict, nil
}
