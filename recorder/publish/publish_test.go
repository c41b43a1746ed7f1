package publish

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"agentaudit/recorder/analytics"
)

func TestPublicName(t *testing.T) {
	for name, want := range map[string]string{
		"claude-sonnet-4-5[1m]": "claude-sonnet-4-5[1m]", "openai/gpt-5.5": "gpt-5.5", "qwen3:8b": "qwen3:8b",
		"/srv/model": other, "~/model": other, "./model": other, "a/b/c": other, `C:\model`: other, "http://host/v1": other,
		"models/mine.gguf": other, "ft:gpt-4o:firm:plan:1": other, "two words": other, analytics.Erased: other, "": other,
	} {
		if got := publicName(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestEndlessModelsLoseNoRequest(t *testing.T) {
	tally := analytics.Tally{}
	for i := range 3000 {
		tally[analytics.Key{Provider: "p", Model: fmt.Sprint("model", i)}] = analytics.Counts{Requests: 1}
	}
	var figures Figures
	figures.take(tally, Names{})
	var requests int64
	for _, figure := range figures {
		requests += figure.Value
	}
	if len(figures) != 2001 || requests != 3000 {
		t.Errorf("%d series hold %d requests", len(figures), requests)
	}
}

func TestPublishersTakeTurns(t *testing.T) {
	var requests atomic.Int64
	config := Config{DataDir: t.TempDir(), Warnings: slog.New(slog.DiscardHandler)}
	collector := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		if requests.Add(1) == 1 {
			meanwhile, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
			defer cancel()
			_ = New(config).SendNow(meanwhile) // its turn does not come
		}
	}))
	config.Settings = func() (Settings, error) {
		return Settings{On: true, Endpoint: "http://" + collector.Listener.Addr().String()}, nil
	}
	collector.Start()
	defer collector.Close()
	p := New(config)
	err := p.update(func(s *State) error {
		s.Totals.take(analytics.Tally{{}: {Sessions: 1}}, Names{})
		return nil
	})
	if err = errors.Join(err, p.SendNow(t.Context()), New(config).SendNow(t.Context())); err != nil || requests.Load() != 1 {
		t.Errorf("%d requests: %v", requests.Load(), err)
	}
}

func TestRetryTime(t *testing.T) {
	now := time.Date(2026, 3, 20, 9, 0, 0, 0, time.UTC)
	later := now.Add(time.Hour)
	for header, want := range map[string]time.Time{
		"3600": later, later.Format(http.TimeFormat): later, "4000000000": now.AddDate(0, 0, 1), "": {}, "-1": {}, "soon": {},
	} {
		if got := retryTime(header, now); !got.Equal(want) {
			t.Errorf("%q: got %v, want %v", header, got, want)
		}
	}
}

func TestRejection(t *testing.T) {
	for answer, rejected := range map[string]bool{
		``: false, `{"partialSuccess":{}}`: false, `{"partialSuccess":{"errorMessage":"a warning"}}`: false,
		`{"partialSuccess":{"rejectedDataPoints":"2"}}`: true, `{"partialSuccess":{"rejectedDataPoints":2}}`: true,
	} {
		if err := rejection([]byte(answer)); (err != nil) != rejected {
			t.Errorf("%s: %v", answer, err)
		}
	}
}
