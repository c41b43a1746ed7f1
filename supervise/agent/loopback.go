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
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// receiver is a run's port on loopback, for what an agent can send only over HTTP.
type receiver struct {
	address string
	routes  *http.ServeMux
	visited bool // by some process other than the agent
}

// noteVisit takes the address that some other process connects to. Loopback has many names, so the port decides.
func (v *receiver) noteVisit(address string) {
	if at := strings.LastIndexByte(v.address, ':'); at >= 0 && strings.HasSuffix(address, v.address[at:]) {
		v.visited = true
	}
}

// receive takes the JSON that is posted to the returned address, until the run ends. A random part in
// that address keeps other users out.
func (r *run) receive(path string, settings [][]byte, take func(jsontext.Value) (reply []byte)) (url string, err error) {
	if r.proxiesLoopback(settings) {
		return "", errors.New("it would be sent to a proxy")
	}
	if r.receiver.routes == nil {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return "", err
		}
		r.receiver = receiver{address: listener.Addr().String(), routes: http.NewServeMux()}
		server := &http.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: r.receiver.routes}
		go func() { _ = server.Serve(listener) }() // it returns when it is closed
		r.cleanUp = append(r.cleanUp, func() { _ = server.Close() })
	}
	path = "/" + rand.Text() + path
	r.receiver.routes.HandleFunc(path, func(w http.ResponseWriter, req *http.Request) {
		payload, err := readPayload(bufio.NewReader(req.Body))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, cmp.Or(string(take(payload)), "{}"))
	})
	return "http://" + r.receiver.address + path, nil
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
