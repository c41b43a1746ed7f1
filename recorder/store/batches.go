package store

import (
	"iter"
	"runtime"

	"agentaudit/chain"
	"agentaudit/recorder/cold"
)

// BatchSize is the most records in one of [Reader.Batches].
const BatchSize = 4 * cold.FrameRecords

// Batches yields the records from first to last in order, reading ahead on every core.
func (r *Reader) Batches(first, last int64) iter.Seq2[[]chain.Record, error] {
	return func(yield func([]chain.Record, error) bool) {
		s, err := r.State()
		if err != nil {
			yield(nil, err)
			return
		}
		read := func(part chain.Range) ([]chain.Record, error) { return r.Read(part.First, part.Last) }
		for records, err := range InOrder(r.Parts(s, first, last), read) {
			if (err != nil || len(records) > 0) && !yield(records, err) || err != nil {
				return
			}
		}
	}
}

// Parts cuts the stored seqs from first to last into runs that end where [BatchSize] divides.
func (r *Reader) Parts(s State, first, last int64) iter.Seq[chain.Range] {
	return func(yield func(chain.Range) bool) {
		for _, run := range s.Stored.Within(first, last) {
			for at := run.First; ; {
				end := at + min(run.Last-at, BatchSize-1-(at-1)&(BatchSize-1))
				if !yield(chain.Range{First: at, Last: end}) {
					return
				}
				if end == run.Last {
					break
				}
				// One false row with a huge seq must not make this a walk without end.
				if at = end + 1; at > s.Pruned && at&(64*BatchSize-1) == 1 {
					_ = r.db.QueryRow(`SELECT iif(pruned < ?1, max(?1, min(?2, (SELECT min(seq) FROM records WHERE seq >= ?1))), ?1) FROM state`, at, run.Last).Scan(&at)
				}
			}
		}
	}
}

func workers() int { return min(runtime.GOMAXPROCS(0), 8) }

// InOrder does work on each job on every core, and yields the results in the order of the jobs.
func InOrder[J, R any](jobs iter.Seq[J], work func(J) (R, error)) iter.Seq2[R, error] {
	type result struct {
		value R
		err   error
	}
	return func(yield func(R, error) bool) {
		var running []chan result
		next := func() result {
			done := running[0]
			running = running[1:]
			return <-done
		}
		defer func() {
			for len(running) > 0 {
				next()
			}
		}()
		for job := range jobs {
			done := make(chan result, 1)
			go func() {
				value, err := work(job)
				done <- result{value, err}
			}()
			if running = append(running, done); len(running) > workers() {
				if r := next(); !yield(r.value, r.err) {
					return
				}
			}
		}
		for len(running) > 0 {
			if r := next(); !yield(r.value, r.err) {
				return
			}
		}
	}
}
