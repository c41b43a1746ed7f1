// Package dashboard serves the web view on loopback. It answers with the same queries as the
// command line, and its page asks no other server for anything.
//
// Whoever can use it can approve held calls, and a supervised session runs as the same user. So no
// secret that still works is ever in a file, a cookie, an argument or the environment: see [access].
package dashboard

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
	"agentaudit/supervise/approval"
)

//go:embed web
var web embed.FS

// Config is what a dashboard shows.
type Config struct {
	DataDir, Home string
	// Verify checks the chain. It returns what is wrong or, if nothing is, what that proves.
	Verify func(context.Context) (Verdict, error)
}

// Server is one dashboard.
type Server struct {
	Config
	port   string
	access *access

	narrating sync.Mutex
	narrator  query.Narrator

	verifying sync.Mutex
	verified  *chainKey // what the verdict is of
	verdict   Verdict
}

// New returns a dashboard for a port of 127.0.0.1.
func New(config Config, port int) *Server {
	return &Server{Config: config, port: strconv.Itoa(port), access: newAccess(time.Now), narrator: query.Narrator{Home: config.Home}}
}

// Invite returns an address that opens the dashboard once. The token is in the fragment, which a
// browser sends to no server.
func (s *Server) Invite() string {
	return "http://127.0.0.1:" + s.port + "/#token=" + s.access.invite()
}

// Serve answers until the context ends.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) handler() http.Handler {
	files, _ := fs.Sub(web, "web") // it is embedded
	mux := http.NewServeMux()
	mux.Handle("GET /{file...}", http.FileServerFS(files))
	mux.Handle("POST /api/login", endpoint(s.login))
	mux.HandleFunc("GET /download/{ticket}", s.download)
	for pattern, answer := range map[string]endpoint{
		"GET /api/pulse": s.pulse, "GET /api/sessions": s.reading(sessions), "GET /api/timeline": s.telling(timelineOf),
		"GET /api/step": s.telling(stepOf), "GET /api/search": s.reading(search), "GET /api/stats": s.reading(s.stats),
		"GET /api/chain": s.chain, "POST /api/answer": s.answer, "POST /api/export": s.export,
	} {
		mux.Handle(pattern, s.authorized(answer))
	}
	return s.local(mux)
}

// local turns away other sites: those whose name was made to point here, and those that post here.
func (s *Server) local(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
				"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
			"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
			"X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin", "Cache-Control": "no-store",
		} {
			w.Header().Set(name, value)
		}
		origin := r.Header.Get("Origin")
		switch {
		case !slices.Contains([]string{"127.0.0.1:" + s.port, "localhost:" + s.port}, r.Host):
			fail(w, failure{http.StatusForbidden, "the dashboard answers only as 127.0.0.1:" + s.port})
		case origin != "http://"+r.Host && (origin != "" || r.Method == http.MethodPost):
			fail(w, failure{http.StatusForbidden, "the dashboard answers only its own page"})
		default:
			r.Body = http.MaxBytesReader(w, r.Body, 4096)
			next.ServeHTTP(w, r)
		}
	})
}

var errLocked = failure{http.StatusUnauthorized, "this address has been used or has expired"}

func (s *Server) authorized(answer endpoint) endpoint {
	return func(r *http.Request) (any, error) {
		leave, ok := s.access.enter(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if !ok {
			return nil, errLocked
		}
		defer leave()
		return answer(r)
	}
}

func (s *Server) login(r *http.Request) (any, error) {
	if pass, ok := s.access.redeem(r.PostFormValue("token")); ok {
		return pass, nil
	}
	return nil, errLocked
}

// endpoint answers a request with a value, which goes out as JSON.
type endpoint func(*http.Request) (any, error)

func (answer endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	value, err := answer(r)
	var body jsontext.Value
	if err == nil {
		body, err = encode(value)
	}
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // the page may have moved on
}

func encode(value any) (jsontext.Value, error) {
	return json.Marshal(value, jsontext.AllowInvalidUTF8(true)) // a store that was tampered with may hold any bytes
}

// failure is an error that is the request's fault.
type failure struct {
	status int
	text   string
}

func (f failure) Error() string { return f.text }

func fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if f, ok := errors.AsType[failure](err); ok {
		status = f.status
	} else if _, ambiguous := errors.AsType[*query.AmbiguousError](err); ambiguous ||
		errors.Is(err, query.ErrNoSession) || errors.Is(err, approval.ErrNotWaiting) || errors.Is(err, store.ErrNoStore) {
		status = http.StatusNotFound
	}
	http.Error(w, err.Error(), status)
}

// reading gives an answer its own snapshot. Before anything is recorded, the answer is null.
func (s *Server) reading(answer func(*query.Snapshot, *http.Request) (any, error)) endpoint {
	return func(r *http.Request) (value any, err error) {
		err = s.read(func(snapshot *query.Snapshot) error {
			value, err = answer(snapshot, r)
			return err
		})
		if errors.Is(err, store.ErrNoStore) {
			return nil, nil
		}
		return value, err
	}
}

// read holds the store open no longer than it must, so that it may be compacted or replaced.
func (s *Server) read(use func(*query.Snapshot) error) error {
	reader, err := store.Open(s.DataDir)
	if err != nil {
		return err
	}
	defer reader.Close()
	snapshot, err := query.Take(reader)
	if err != nil {
		return err
	}
	return use(snapshot)
}

// number reads a parameter that counts something.
func number(r *http.Request, name string, usual int) int {
	if n, err := strconv.Atoi(r.FormValue(name)); err == nil && n > 0 {
		return min(n, 1_000_000)
	}
	return usual
}
