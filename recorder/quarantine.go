package recorder

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"agentaudit/chain"
	"agentaudit/recorder/store"
)

// ErrQuarantined means that nothing may be removed from the store, because it is evidence of tampering.
var ErrQuarantined = errors.New("the chain is quarantined")

func notQuarantined(s store.State) error {
	if s.Quarantine != "" {
		return fmt.Errorf("%w, because %s; audit diagnose lists the problems, and audit rotate starts a new chain", ErrQuarantined, s.Quarantine)
	}
	return nil
}

// checkHead says how the two ends of the database differ from what its checkpoints promise.
func checkHead(reader *store.Reader, outside chain.Checkpoint) (broken string, err error) {
	s, err := reader.State()
	if err != nil {
		return "", err
	}
	if rotatedFrom(reader, s, outside) {
		outside = chain.Checkpoint{}
	}
	switch {
	case outside.Seq > 0 && outside.StoreID != s.ID:
		return replaced(s, outside), nil
	case outside.Seq > s.Last:
		return fmt.Sprintf("the chain ended at record %d, but the outside checkpoint is for record %d", s.Last, outside.Seq), nil
	case s.First != s.Pruned+1 && s.Quarantine == "":
		return fmt.Sprintf("the database started at record %d, not %d", s.First, s.Pruned+1), nil
	}
	head, err := chain.OpenCheckpoint(s.Head)
	if err != nil || head.Seq != s.Last || head.StoreID != s.ID || !slices.Contains(s.Keys, head.Key) {
		return fmt.Sprintf("the last record, %d, had no valid checkpoint", s.Last), nil
	}
	for _, c := range []chain.Checkpoint{outside, head} {
		if c.Seq <= s.Pruned {
			continue
		}
		records, err := reader.Read(c.Seq, c.Seq)
		if err != nil {
			return "", err
		}
		if len(records) != 1 || records[0].Hash != c.Hash || records[0].Fault() != "" {
			return fmt.Sprintf("record %d did not match its checkpoint", c.Seq), nil
		}
	}
	faults, err := reader.TriggerFaults()
	return strings.Join(faults, ", "), err
}

func replaced(s store.State, outside chain.Checkpoint) string {
	return fmt.Sprintf("store %s, which had %d records, was replaced by store %s", outside.StoreID, outside.Seq, s.ID)
}

// quarantine starts a new segment. The store is open and the lock is held.
func (r *recorder) quarantine(reason string, outside chain.Checkpoint) error {
	if err := r.update(false, func(tx *store.Tx) { tx.Quarantine(reason, outside) }); err != nil {
		return err
	}
	r.reportQuarantine(reason, outside)
	return r.accept()
}

func (r *recorder) reportQuarantine(reason string, outside chain.Checkpoint) {
	r.Warnings.Warn("the chain is broken and quarantined: see audit diagnose", "session", "", "reason", reason)
	if err := r.keepCheckpoint(outside); err != nil {
		r.warnOnce("the outside checkpoint cannot be kept", err)
	}
}

// condemn quarantines the chain if there are problems.
func (r *recorder) condemn(problems []chain.Problem) error {
	if len(problems) == 0 {
		return nil
	}
	found := store.State{Quarantine: problems[0].String()}
	return errors.Join(notQuarantined(found), r.exclusively(func() error {
		s, err := r.writer.State()
		if err != nil || s.Quarantine != "" {
			return err
		}
		return r.quarantine(found.Quarantine, r.head)
	}))
}
