package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
)

// grace lets a day's last records arrive before it is closed.
const grace = time.Minute

func (s *State) dayDue(settings Settings) time.Time {
	if settings.Daily == "" || len(s.Days) == 0 {
		return time.Time{}
	}
	return startOf(slices.Min(slices.Collect(maps.Keys(s.Days)))).AddDate(0, 0, 1).Add(grace)
}

func startOf(day string) time.Time {
	start, _ := time.Parse(time.DateOnly, day) // we wrote it
	return start
}

// sendDays closes the days that are over. A file has the same name and figures however often it is sent.
func (p *Publisher) sendDays(ctx context.Context, settings Settings) error {
	var s *State
	today := time.Now().Add(-grace).UTC().Format(time.DateOnly)
	if err := p.update(func(saved *State) error { s, saved.FirstDay = saved, max(today, saved.FirstDay); return nil }); err != nil {
		return err
	}
	for _, day := range slices.Sorted(maps.Keys(s.Days)) {
		if day >= today {
			break
		}
		file, err := encrypt(s.report(settings, s.Days[day], delta, startOf(day), startOf(day).AddDate(0, 0, 1)), settings.Recipients)
		if err == nil {
			err = put(ctx, settings, day+"-"+s.Instance+".json.age", file)
		}
		if err == nil {
			err = p.update(func(saved *State) error { delete(saved.Days, day); return nil })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func encrypt(report *Report, keys []string) ([]byte, error) {
	if len(keys) == 0 {
		return nil, ErrRecipient
	}
	recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(keys, "\n")))
	if err != nil {
		return nil, fmt.Errorf("%w, and one is not an age public key, which starts with age1", ErrRecipient) // it may be a secret one
	}
	body, err := report.Encode()
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	sealer, err := age.Encrypt(&file, recipients...)
	if err != nil {
		return nil, err
	}
	_, err = sealer.Write(append(body, '\n'))
	err = errors.Join(err, sealer.Close())
	return file.Bytes(), err
}

func put(ctx context.Context, settings Settings, name string, file []byte) error {
	if filepath.IsAbs(settings.Daily) {
		// The folder is not made: if it is missing, a share may not be mounted.
		return writeWhole(filepath.Join(settings.Daily, name), file)
	}
	address, err := url.JoinPath(settings.Daily, name)
	if err == nil {
		_, err = exchange(ctx, http.MethodPut, address, "application/octet-stream", settings.DailyHeaders, file)
	}
	return err
}
