package publish

import (
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/analytics"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

// Config is what a publisher is given.
type Config struct {
	DataDir string
	// Settings is called before each use, so that turning sync off holds at once.
	Settings func() (Settings, error)
	Names    Names
	Warnings *slog.Logger
}

// Publisher counts figures for the recorder, and delivers them.
type Publisher struct {
	Config
	wake   [2]chan struct{} // one for each route
	warned sync.Map
}

// New returns a publisher. It does nothing while sync is off.
func New(config Config) *Publisher {
	return &Publisher{Config: config, wake: [...]chan struct{}{make(chan struct{}, 1), make(chan struct{}, 1)}}
}

func (p *Publisher) warn(message string, err error) {
	if _, seen := p.warned.LoadOrStore(message+err.Error(), true); !seen {
		p.Warnings.Warn(message, "session", "", "reason", err.Error())
	}
}

func newState(since time.Time) *State {
	return &State{Instance: chain.NewID(), Start: since, Since: since}
}

// resume makes the state fit sync having been turned on at a time. The first time, the whole of that
// UTC day counts. Later, nothing does that happened while it was off.
func (s *State) resume(at time.Time) {
	if s.Instance == "" {
		*s = *newState(at.Truncate(24 * time.Hour))
	} else if s.Paused {
		s.Paused, s.Since = false, at
	}
}

// Collect counts the records that are new. The recorder calls it before any record goes.
func (p *Publisher) Collect(reader *store.Reader) error {
	settings, err := p.Settings()
	if err != nil {
		return nil // every command reports the bad file, and the records wait
	}
	if !settings.On {
		return p.Pause()
	}
	snapshot, err := query.Take(reader)
	if err != nil {
		return err
	}
	err = p.update(func(s *State) error {
		s.resume(settings.Changed)
		return s.count(snapshot, p.Names, settings.Daily != "")
	})
	for _, wake := range p.wake {
		select {
		case wake <- struct{}{}:
		default:
		}
	}
	return err
}

// Pause notes that sync is off.
func (p *Publisher) Pause() error {
	if s, err := ReadState(p.DataDir); err != nil || s.Instance == "" || s.Paused {
		return nil // a state that cannot be read is started anew
	}
	return p.update(func(s *State) error { s.Paused = true; return nil })
}

func (s *State) count(snapshot *query.Snapshot, names Names, daily bool) error {
	head := snapshot.State()
	if s.StoreID != head.ID {
		s.StoreID, s.Seq = head.ID, 0
	}
	days := map[string]analytics.Tally{}
	err := analytics.Scan(snapshot, query.Filter{FirstSeq: s.Seq + 1, Since: s.Since}, func(item analytics.Item) {
		day := max(item.At.UTC().Format(time.DateOnly), s.FirstDay)
		if days[day] == nil {
			days[day] = analytics.Tally{}
		}
		days[day].Add(item.Key, item.Counts)
	})
	if err != nil {
		return err
	}
	if s.Seq = head.Last; s.Days == nil {
		s.Days = map[string]Figures{}
	}
	for day, tally := range days {
		s.Totals.take(tally, names)
		if s.Version++; daily {
			figures := s.Days[day]
			figures.take(tally, names)
			s.Days[day] = figures
		}
	}
	return nil
}

func (s *State) report(settings Settings, figures Figures, kind temporality, start, end time.Time) *Report {
	resource := []Attribute{{"service.name", "audit"}, {"service.instance.id", s.Instance}}
	if settings.Machine != "" {
		resource = append(resource, Attribute{"host.name", settings.Machine})
	}
	return &Report{resource, start, end, figures, kind}
}

// Preview returns what the collector would get if sync were on, and sent now. It changes nothing
// until keep is called, after which it is what the collector does get. There may be no snapshot.
func (p *Publisher) Preview(snapshot *query.Snapshot, settings Settings) (report *Report, keep func() error, err error) {
	now := time.Now()
	s, err := ReadState(p.DataDir)
	if errors.Is(err, errDamaged) {
		s, err = newState(now), nil
	}
	if err != nil {
		return nil, nil, err
	}
	if !settings.On {
		s.Paused, settings.Changed = true, now
	}
	if s.resume(settings.Changed); snapshot != nil {
		err = s.count(snapshot, p.Names, settings.Daily != "")
	}
	keep = func() error { return p.update(func(saved *State) error { *saved = *s; return nil }) }
	return s.report(settings, s.Totals, cumulative, s.Start, now), keep, err
}

// Forget takes out the names of models and providers that no record has any longer, after an erasure.
func (p *Publisher) Forget(reader *store.Reader) error {
	if s, err := ReadState(p.DataDir); err == nil && s.Instance == "" {
		return nil
	}
	snapshot, err := query.Take(reader)
	if err != nil {
		return err
	}
	tally, err := analytics.Sum(p.DataDir, snapshot, query.Filter{}, nil)
	if err != nil {
		return err
	}
	recorded := map[[2]string]bool{{}: true, {other, other}: true}
	for key := range tally {
		recorded[[2]string{publicName(key.Provider), publicName(key.Model)}] = true
	}
	return p.update(func(s *State) error {
		// A total just ends: the collector has it, and under another name it would count twice.
		s.Totals = slices.DeleteFunc(s.Totals, func(f Figure) bool { return !recorded[[2]string{f.Provider, f.Model}] })
		for day, figures := range s.Days {
			var renamed Figures
			for _, figure := range figures {
				if !recorded[[2]string{figure.Provider, figure.Model}] {
					figure.Provider, figure.Model = other, other
				}
				renamed.add(figure.Series, figure.Value)
			}
			s.Days[day] = renamed
		}
		return nil
	})
}
