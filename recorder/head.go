package recorder

import (
	"context"
	"os/exec"
	"strings"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/store"
)

// saveInterval is how soon after a commit, at the latest, its checkpoint is copied outside the store.
const saveInterval = 500 * time.Millisecond

// update commits a change. The store is open and the lock is held.
func (r *recorder) update(saveNow bool, change func(*store.Tx)) error {
	if err := r.writer.Update(change); err != nil {
		return err
	}
	moved := r.head.Seq != r.writer.Head().Seq
	if r.head = r.writer.Head(); saveNow {
		r.saveHead()
	}
	if moved {
		r.announce()
		signal(r.derive)
	}
	return nil
}

func (r *recorder) saveHead() {
	if r.saved == r.head.Seq {
		return
	}
	r.saved, r.savedAt = r.head.Seq, time.Now()
	if err := r.saveCheckpoint(r.head); err != nil {
		r.warnOnce("the checkpoint cannot be kept outside the store", err)
	}
}

// publish hands a session's last checkpoint to the user's command, without waiting for it.
func (r *recorder) publish(c chain.Checkpoint) {
	earlier, finished := r.published, make(chan struct{})
	r.published = finished
	r.commands.Go(func() {
		defer close(finished)
		if earlier != nil {
			<-earlier // the latest checkpoint must arrive last
		}
		argv := r.Settings().CheckpointCommand
		if len(argv) == 0 {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Stdin = strings.NewReader(c.Note)
		if err := cmd.Run(); err != nil {
			r.Warnings.Warn("checkpoint_command failed", "session", "", "seq", c.Seq, "reason", err.Error())
		}
	})
}
