package agent

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// attributes are those of one OpenTelemetry log record. Agents give a number now as a number, now as
// a string, so all are text here.
type attributes map[string]string

func (a attributes) count(name string) int64 {
	n, _ := strconv.ParseInt(a[name], 10, 64)
	return n
}

// otlpLogs is the part that we read of an OTLP/JSON request.
type otlpLogs struct {
	ResourceLogs []struct {
		ScopeLogs []struct {
			LogRecords []struct {
				Attributes []struct {
					Key   string                    `json:"key"`
					Value map[string]jsontext.Value `json:"value"` // one member, named for its type
				} `json:"attributes"`
			} `json:"logRecords"`
		} `json:"scopeLogs"`
	} `json:"resourceLogs"`
}

// receiveLogs takes OTLP log records, and returns the address to post them to. The Tracker's lock is held in take.
func (r *run) receiveLogs(take func(attributes), settings [][]byte) (url string, err error) {
	return r.receive("/v1/logs", settings, func(payload jsontext.Value) []byte {
		records := decode[otlpLogs](payload).records()
		r.tracker.mu.Lock()
		defer r.tracker.mu.Unlock()
		for _, record := range records {
			take(record)
		}
		return nil
	})
}

func (logs otlpLogs) records() (all []attributes) {
	for _, resource := range logs.ResourceLogs {
		for _, scope := range resource.ScopeLogs {
			for _, record := range scope.LogRecords {
				found := attributes{}
				for _, attribute := range record.Attributes {
					for _, value := range attribute.Value {
						found[attribute.Key] = text(value)
					}
				}
				all = append(all, found)
			}
		}
	}
	return all
}
