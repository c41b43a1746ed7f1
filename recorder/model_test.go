package recorder

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"agentaudit/chain"
	"agentaudit/recorder/store"
)

// modelled is what should have become of a record.
type modelled struct {
	timestamp, summary   string
	compact, admin       bool
	erased, pruned, gone bool
}

// model is the simplest thing that could stand for a store: a list, whose index is seq-1.
type model struct {
	*rig
	random  *rand.Rand
	list    []modelled
	thinned int
	days    int
}

func TestAgreesWithModel(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			m := &model{rig: newRig(t), random: rand.New(rand.NewPCG(seed, 4))}
			check(t, os.MkdirAll(m.DataDir, 0o700))
			m.start()
			m.drain()
			m.noteAdmin()
			for range 30 {
				[]func(){m.add, m.add, m.add, m.prune, m.prune, m.erase, m.thin, m.compact}[m.random.IntN(8)]()
				m.noteAdmin()
				m.compare()
			}
		})
	}
}

// someTime drifts forward, and often steps back.
func (m *model) someTime() time.Time {
	return time.Now().Add(time.Duration(m.days*24+m.random.IntN(60)-30) * time.Hour)
}

func (m *model) add() {
	m.days += m.random.IntN(2)
	at := m.someTime()
	w := m.open(at)
	m.list = append(m.list, modelled{timestamp: chain.Timestamp(at), summary: "start"})
	for range []int{0, 3, 40, 300}[m.random.IntN(4)] {
		detail, compact := chain.FileRead{Path: fmt.Sprint("/file/", len(m.list))}, m.random.IntN(4) > 0
		if !compact {
			detail.Decision = &chain.Decision{Action: chain.ActionAllow}
		}
		w.Append(newRecord(m.t, at, detail.Path, detail))
		m.list = append(m.list, modelled{timestamp: chain.Timestamp(at), summary: detail.Path, compact: compact})
	}
	m.close(w, at)
	m.list = append(m.list, modelled{timestamp: chain.Timestamp(at), summary: "end"})
	m.drain()
}

func (m *model) prune() {
	request := PruneRequest{Before: chain.Timestamp(m.someTime()), Archive: m.random.IntN(4) > 0}
	check(m.t, m.ask(OpPrune, request))
	for i := range m.list {
		if r := &m.list[i]; r.pruned {
			continue
		} else if r.timestamp >= request.Before {
			break
		} else {
			r.pruned, r.gone = true, !request.Archive
		}
	}
}

func (m *model) thin() {
	request := PruneRequest{CompactBefore: chain.Timestamp(m.someTime())}
	check(m.t, m.ask(OpPrune, request))
	for ; m.thinned < len(m.list) && (m.list[m.thinned].gone || m.list[m.thinned].timestamp < request.CompactBefore); m.thinned++ {
		r := &m.list[m.thinned]
		r.erased = r.erased || r.compact
	}
}

func (m *model) erase() {
	first := m.random.IntN(len(m.list))
	last := min(first+m.random.IntN(20), len(m.list)-1)
	check(m.t, m.ask(OpErase, EraseRequest{Seqs: chain.Ranges{{First: int64(first + 1), Last: int64(last + 1)}}, Reason: "test"}))
	for i := first; i <= last; i++ {
		m.list[i].erased = !m.list[i].admin
	}
}

func (m *model) compact() {
	m.stop()
	_, _, err := Compact(context.Background(), m.Options)
	check(m.t, err)
	m.start()
	m.drain()
}

// noteAdmin adds the admin records that the last step wrote.
func (m *model) noteAdmin() {
	for _, r := range m.records() {
		if r.Seq > int64(len(m.list)) && r.Type == chain.TypeAdmin {
			m.list = append(m.list, modelled{timestamp: r.Timestamp, summary: r.Summary, admin: true})
		}
	}
}

func (m *model) compare() {
	var want, got []string
	var archived, erased int64
	for i, r := range m.list {
		if r.gone {
			continue
		}
		if r.erased {
			r.summary = ""
			erased++
		}
		if r.pruned {
			archived++
		}
		want = append(want, fmt.Sprint(i+1, r.timestamp, r.summary))
	}
	records := m.records()
	for _, r := range records {
		got = append(got, fmt.Sprint(r.Seq, r.Timestamp, r.Summary))
	}
	if result := m.verified(); !slices.Equal(got, want) || result.Archived != archived || result.Erased != erased {
		m.t.Fatalf("%d records, %d archived, %d erased; want %d, %d, %d", len(got), result.Archived, result.Erased, len(want), archived, erased)
	}
	check(m.t, store.View(m.DataDir, func(_ *store.Reader, s store.State) error {
		records[len(records)-1].Checkpoint = s.Head
		return nil
	}))
	var export strings.Builder
	for i := range records {
		export.Write(chain.AppendLine(nil, &records[i]))
	}
	path := filepath.Join(m.StateDir, "export.jsonl")
	check(m.t, os.WriteFile(path, []byte(export.String()), 0o600))
	if result, err := VerifyPath(context.Background(), m.Place, path, Checks{}); err != nil || len(result.Problems) > 0 {
		m.t.Fatal("the export: ", err, result.Problems)
	}
}
