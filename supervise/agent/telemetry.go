package agent

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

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

// receiveLogs takes OTLP log records on loopback until the run ends, and returns the address to post
// them to. Its random path keeps other users out. The Tracker's lock is held in take.
func (r *run) receiveLogs(take func(attributes), settings [][]byte) (url string, err error) {
	if r.proxiesLoopback(settings) {
		return "", errors.New("it would be sent to a proxy")
	}
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", err
	}
	path := "/" + rand.Text() + "/v1/logs"
	server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != path {
			http.NotFound(w, req)
			return
		}
		payload, err := readPayload(bufio.NewReader(req.Body))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		records := decode[otlpLogs](payload).records()
		r.tracker.mu.Lock()
		for _, record := range records {
			take(record)
		}
		r.tracker.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, "{}")
	})}
	go func() { _ = server.Serve(listener) }() // it returns when it is closed
	r.cleanUp = append(r.cleanUp, func() { _ = server.Close() })
	r.receiver = listener.Addr().String()
	return "http://" + r.receiver + path, nil
}

// proxiesLoopback reports whether the agent may hand a proxy its telemetry, which can quote tools' output.
// Its settings can name one as well as its environment.
func (r *run) proxiesLoopback(settings [][]byte) bool {
	if slices.ContainsFunc(settings, regexp.MustCompile(`(?i)\b(https?|all|no)_proxy\b`).Match) {
		return true
	}
	value := func(name string) string { return cmp.Or(r.getenv(name), r.getenv(strings.ToUpper(name))) }
	return value("http_proxy")+value("https_proxy")+value("all_proxy") != "" && !strings.Contains(value("no_proxy"), "127.0.0.1")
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
