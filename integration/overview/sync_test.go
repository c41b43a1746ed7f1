package overview

import (
	"bytes"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/creack/pty"

	"agentaudit/integration/harness"
	"agentaudit/recorder"
	"agentaudit/recorder/spool"
)

// server answers with its statuses in turn, and then with 200.
type server struct {
	*httptest.Server
	mu       sync.Mutex
	statuses []int
	got      []received
}

type received struct {
	*http.Request
	body string
	at   time.Time
}

func newServer(t *testing.T, statuses ...int) *server {
	s := &server{statuses: statuses}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.got = append(s.got, received{r, string(body), time.Now()}); len(s.got) <= len(s.statuses) {
			w.Header().Set("Retry-After", "2")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(s.statuses[len(s.got)-1])
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *server) requests() []received {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.got)
}

func (s *server) await(t *testing.T, n int) []received {
	t.Helper()
	harness.Until(t, "the server is asked", func() bool { return len(s.requests()) >= n })
	return s.requests()
}

// metrics is as much of an OTLP request as the tests read.
type metrics struct {
	ResourceMetrics []struct {
		ScopeMetrics []struct {
			Metrics []struct {
				Name string `json:"name"`
				Sum  struct {
					DataPoints []struct {
						AsInt    float64 `json:"asInt,string"`
						AsDouble float64 `json:"asDouble"`
					} `json:"dataPoints"`
				} `json:"sum"`
			} `json:"metrics"`
		} `json:"scopeMetrics"`
	} `json:"resourceMetrics"`
}

// total adds up a metric's points in a request.
func total(t *testing.T, body, name string) (sum float64) {
	t.Helper()
	for _, metric := range decode[metrics](t, body).ResourceMetrics[0].ScopeMetrics[0].Metrics {
		for _, point := range metric.Sum.DataPoints {
			if metric.Name == name {
				sum += point.AsInt + point.AsDouble
			}
		}
	}
	return sum
}

// settle lets the recorder count and send all that it will, by running one in the foreground to its end.
func settle(m *harness.Machine) {
	m.T.Helper()
	m.Audit("daemon", "stop")
	daemon := m.Command("audit", "daemon", "run")
	harness.Check(m.T, daemon.Start())
	// Until it answers, a command would start another.
	conn, err := spool.Connect(m.Data, time.Minute, func() error { return nil })
	harness.Check(m.T, err)
	conn.Close()
	m.Audit("prune")
	m.Audit("daemon", "stop")
	harness.Check(m.T, daemon.Wait())
}

func newIdentity(t testing.TB) *age.X25519Identity {
	identity, err := age.GenerateX25519Identity()
	harness.Check(t, err)
	return identity
}

func TestEnableShowsWhatIsSentAndAsks(t *testing.T) {
	t.Parallel()
	harness.AwayFromMidnight()
	m, collector := harness.New(t), newServer(t)
	collector.Start()
	const settings = "# my settings\n[general]\naudit_sync = false # not yet\n\n[sync]\nheaders = {Authorization = 'Bearer s3cret'}\n"
	m.Settings(settings)
	record(m, time.Now().AddDate(0, 0, -3), "/a", request("history", 9))
	record(m, time.Now(), "/a", request("opus", 0.25), request("local", 0))
	answer := func(word string) harness.Result {
		terminal, tty, err := pty.Open()
		harness.Check(t, err)
		defer terminal.Close()
		defer tty.Close()
		_, _ = terminal.WriteString(word + "\n")
		cmd := m.Command("audit", "sync", "enable", "--endpoint", collector.URL)
		cmd.Stdin = tty
		return m.Finish(cmd)
	}
	harness.Contains(t, m.Try("sync", "enable", "--endpoint", collector.URL).Stderr, "add --yes")
	harness.Equal(t, "the status of no", answer("n").Status, 1)
	harness.Equal(t, "the previewed cost", total(t, m.Audit("sync", "preview", "--json"), "audit.model.cost"), 0.25)
	settle(m)
	harness.Equal(t, "the settings", m.Read("~/.config/audit/config.toml"), settings)
	harness.Equal(t, "requests while off", len(collector.requests()), 0)

	shown := answer("y").Stdout
	harness.Equal(t, "the settings", m.Read("~/.config/audit/config.toml"), strings.Replace(settings, "false", "true", 1)+`endpoint = "`+collector.URL+"/v1/metrics\"\n")
	got := collector.await(t, 1)[0]
	harness.Equal(t, "the request", got.Method+" "+got.URL.Path+" "+got.Header.Get("Authorization"), "POST /v1/metrics Bearer s3cret")
	harness.Equal(t, "the cost", total(t, got.body, "audit.model.cost"), 0.25)
	harness.Equal(t, "unpriced requests", total(t, got.body, "audit.model.unpriced_requests"), 1)
	for _, rest := range strings.Split(got.body, `"stringValue":"`)[1:] {
		text, _, _ := strings.Cut(rest, `"`)
		harness.Contains(t, shown, text)
	}
	harness.Lacks(t, got.body, "history")
	harness.Lacks(t, shown+m.Audit("sync", "status")+m.Audit("config"), "s3cret")
}

func TestWhatHappensWhileSyncIsOffIsNeverSent(t *testing.T) {
	t.Parallel()
	m, collector := harness.New(t), newServer(t)
	collector.Start()
	m.Audit("sync", "enable", "--yes", "--endpoint", collector.URL)
	record(m, time.Now(), "/a", request("opus", 1))
	collector.await(t, 1)
	m.Audit("sync", "disable")
	record(m, time.Now(), "/a", request("opus", 10))
	settle(m)
	harness.Equal(t, "requests", len(collector.requests()), 1)
	harness.Contains(t, m.Audit("sync", "status"), "sync is off")

	m.Audit("sync", "enable", "--yes")
	record(m, time.Now(), "/a", request("opus", 100))
	m.Audit("rotate")
	record(m, time.Now(), "/a", request("opus", 1000))
	harness.Until(t, "the new total arrives", func() bool {
		settle(m)
		got := collector.requests()
		return total(t, got[len(got)-1].body, "audit.model.cost") == 1101
	})
}

// Enabling starts a recorder as its last act, and does not wait for it.
func TestARecorderCanBeStoppedAsSoonAsItIsStarted(t *testing.T) {
	t.Parallel()
	harness.AwayFromMidnight()
	m, collector := harness.New(t), newServer(t)
	collector.Start()
	record(m, time.Now(), "/a", request("opus", 1))
	for range 5 {
		m.Audit("daemon", "stop")
		harness.Equal(t, "a recorder runs after the stop", recorder.Running(m.Data), false)
		stopped := spool.RecorderPID(m.Data)
		m.Audit("sync", "enable", "--yes", "--endpoint", collector.URL)
		harness.Equal(t, "a new recorder runs", recorder.Running(m.Data) && spool.RecorderPID(m.Data) != stopped, true)
	}
}

func TestRetriesFollowOTLP(t *testing.T) {
	t.Parallel()
	for status, retried := range map[int]bool{429: true, 502: true, 503: true, 504: true, 400: false, 500: false, 307: false} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			t.Parallel()
			harness.AwayFromMidnight()
			m, collector := harness.New(t), newServer(t, status)
			collector.Start()
			record(m, time.Now(), "/a", request("opus", 1))
			m.Audit("daemon", "stop")
			harness.Contains(t, m.Try("sync", "enable", "--yes", "--endpoint", collector.URL).Stderr, "the first delivery failed")
			if retried {
				got := collector.await(t, 2)
				harness.Equal(t, "the cost", total(t, got[1].body, "audit.model.cost"), 1)
				if waited := got[1].at.Sub(got[0].at); waited < 2*time.Second {
					t.Errorf("Retry-After is 2, and the retry came after %v", waited)
				}
				harness.Until(t, "the status is good", func() bool { return m.Try("sync", "status").Status == 0 })
				harness.Equal(t, "warnings", len(m.Warnings()), 0)
				return
			}
			harness.Equal(t, "the status", m.Try("sync", "status").Status, 1)
			settle(m)
			harness.Equal(t, "requests", len(collector.requests()), 1)
			harness.Contains(t, strings.Join(m.Warnings(), ""), "sync could not deliver", http.StatusText(status))
			record(m, time.Now(), "/a", request("opus", 2))
			harness.Equal(t, "the next total", total(t, collector.await(t, 2)[1].body, "audit.model.cost"), 3)
		})
	}
}

// enableDaysAgo turns sync on in the settings file, as if that was saved three days ago.
func enableDaysAgo(m *harness.Machine, daily string, identity *age.X25519Identity) {
	m.Settings("[general]\naudit_sync = true\n[sync]\ndaily = '" + daily + "'\nrecipients = ['" + identity.Recipient().String() + "']\n")
	m.Run("touch", "-d", "3 days ago", m.Path("~/.config/audit/config.toml"))
}

func decrypt(t *testing.T, file string, identity age.Identity) string {
	t.Helper()
	harness.Lacks(t, file, "audit.model")
	opened, err := age.Decrypt(strings.NewReader(file), identity)
	harness.Check(t, err)
	text, err := io.ReadAll(opened)
	harness.Check(t, err)
	return string(text)
}

func TestAClosedDayGoesToAFolderOnce(t *testing.T) {
	t.Parallel()
	harness.AwayFromMidnight()
	m, identity := harness.New(t), newIdentity(t)
	share, closed := m.Root+"/share", time.Now().UTC().AddDate(0, 0, -2)
	enableDaysAgo(m, share, identity)
	record(m, closed, "/a", request("opus", 1), request("opus", 2))
	settle(m)
	harness.Contains(t, m.Try("sync", "status").Stdout, "last attempt failed", "1 daily file")

	m.Run("mkdir", share)
	record(m, closed, "/a", request("late", 4))
	settle(m)
	settle(m)
	files, _ := filepath.Glob(share + "/*")
	if len(files) != 1 || !strings.HasPrefix(filepath.Base(files[0]), closed.Format(time.DateOnly)) {
		t.Fatalf("files: %v", files)
	}
	harness.Equal(t, "the day's cost", total(t, decrypt(t, m.Read(files[0]), identity), "audit.model.cost"), 3)
	harness.Contains(t, m.Audit("sync", "status"), "last delivered", "1 daily file") // the late figure is in today's
}

func TestAClosedDayGoesToAnHTTPSAddress(t *testing.T) {
	t.Parallel()
	m, identity, bucket := harness.New(t), newIdentity(t), newServer(t, 503)
	bucket.StartTLS()
	var authority bytes.Buffer
	harness.Check(t, pem.Encode(&authority, &pem.Block{Type: "CERTIFICATE", Bytes: bucket.Certificate().Raw}))
	m.Write("~/ca.pem", authority.String())
	m.Env = append(m.Env, "SSL_CERT_FILE="+m.Path("~/ca.pem"))
	enableDaysAgo(m, bucket.URL+"/team", identity)
	closed := time.Now().UTC().AddDate(0, 0, -2)
	record(m, closed, "/a", request("opus", 5))
	got := bucket.await(t, 2)
	harness.Equal(t, "the retry's address", got[1].URL.Path, got[0].URL.Path)
	harness.Contains(t, got[1].Method+" "+got[1].URL.Path, "PUT /team/"+closed.Format(time.DateOnly), ".json.age")
	harness.Equal(t, "the day's cost", total(t, decrypt(t, got[1].body, identity), "audit.model.cost"), 5)
}

func TestEnableRefusesWhatCannotWork(t *testing.T) {
	t.Parallel()
	m, identity := harness.New(t), newIdentity(t)
	for hint, args := range map[string][]string{
		"nowhere to send":       {},
		"not an address":        {"--endpoint", "127.0.0.1:1"},
		"gRPC":                  {"--endpoint", "http://127.0.0.1:4317"},
		"https://":              {"--daily", "http://127.0.0.1:1/x", "--recipient", identity.Recipient().String()},
		"need an age recipient": {"--daily", m.Tmp},
		"not an age public key": {"--daily", m.Tmp, "--recipient", identity.String()},
		"not a folder":          {"--daily", "missing", "--recipient", identity.Recipient().String()},
	} {
		result := m.Try(append([]string{"sync", "enable"}, args...)...)
		harness.Contains(t, result.Stderr, hint)
		harness.Lacks(t, result.Stderr, identity.String())
		harness.Equal(t, hint, result.Status, 2)
	}
	harness.Equal(t, "the settings", m.Read("~/.config/audit/config.toml"), "")
}

func TestADamagedStateDoesNotKeepSyncOff(t *testing.T) {
	t.Parallel()
	m, collector := harness.New(t), newServer(t)
	collector.Start()
	record(m, time.Now(), "/a", request("opus", 1)) // it may have been sent already
	m.Write(m.Data+"/sync.json", "{")
	m.Audit("sync", "enable", "--yes", "--endpoint", collector.URL)
	record(m, time.Now(), "/a", request("opus", 2))
	harness.Equal(t, "the cost", total(t, collector.await(t, 1)[0].body, "audit.model.cost"), 2)
}
