package publish

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"agentaudit/chain"
)

// Settings say whether, and where to, figures are sent.
type Settings struct {
	On      bool
	Changed time.Time // when they were last saved

	Endpoint string // the collector's whole address for metrics, if there is one
	Headers  map[string]string
	Machine  string // a name to go with the figures, if the user chose one

	Daily        string // a folder or an HTTPS address, if daily files are wanted
	DailyHeaders map[string]string
	Recipients   []string
}

// Errors of [Settings.Check].
var (
	ErrNowhere   = errors.New("there is nowhere to send to")
	ErrRecipient = errors.New("daily files need an age recipient")
)

// Check reports what would keep figures from being sent.
func (s Settings) Check() error {
	if s.Daily == "" {
		if s.Endpoint == "" {
			return ErrNowhere
		}
		return nil
	}
	if _, err := encrypt(&Report{}, s.Recipients); err != nil {
		return err
	}
	if info, err := os.Stat(s.Daily); filepath.IsAbs(s.Daily) && (err != nil || !info.IsDir()) {
		return fmt.Errorf("%s is not a folder, so daily files cannot go there", s.Daily)
	}
	return nil
}

// asking identifies a collector. Once its address or its headers change, it is worth asking again.
func (s Settings) asking() string { return chain.Digest(fmt.Append(nil, s.Endpoint, s.Headers)) }
