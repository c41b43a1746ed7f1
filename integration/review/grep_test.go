package review

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"agentaudit/chain"
	"agentaudit/integration/harness"
	"agentaudit/recorder/query"
	"agentaudit/recorder/store"
)

func TestGrepFlags(t *testing.T) {
	m := threeDays(t)
	for command, want := range map[string]string{
		`-c 'rm -rf'`:                        "0\n1",
		`-ic 'rm -rf'`:                       "2\n0",
		`-c 'said "make"'`:                   "1\n0",
		`-c '^first line$'`:                  "4\n0",
		`-c 'line\\nsaid'`:                   "0\n1",
		`-c tool_call_id`:                    "0\n1",
		`-Fc 'cmd|calc'`:                     "2\n0",
		`-wc mak`:                            "0\n1",
		`-wc -- -rf`:                         "2\n0",
		`-vc Bash --type tool`:               "1\n0",
		`-c -m 3 Bash`:                       "3\n0",
		`-c Bash --since 2026-03-21`:         "2\n0",
		`-l Read`:                            "aa22" + strings.Repeat("0", 28) + "\n0",
		`nowhere`:                            "1",
		`-C 1 'old.txt|silent' | cut -c 1-2`: " 3\n 4\n 5\n--\n13\n14\n15\n0",
		`-B 1 -m 1 Bash --json | cut -c 1-8`: "{\"seq\":2\n{\"seq\":3\n0",
	} {
		harness.Equal(t, command, strings.TrimSuffix(m.Run("bash", "-c", "audit grep "+command+"; echo $?"), "\n"), want)
	}
	harness.Contains(t, m.Audit("grep", "said .make"), `Bash: make … said "make"`)
}

func TestGrepFindsEveryPieceOfAFileRecordAsShown(t *testing.T) {
	m := newMachine(t)
	s := begin(m, "cc", "2026-03-20", "/srv/my app")
	s.call("Bash", "make", false, func(o chain.Origin) {
		s.add("mv", "rename a -> src/b", chain.FileWrite{Origin: o, Op: chain.OpRename, From: "/srv/my app/a", Path: "/srv/my app/src/b"})
	})
	s.end()
	const shown = "rename /srv/my app/a -> /srv/my app/src/b"
	harness.Contains(t, m.Audit("grep", "^rename.*/srv"), shown)

	db, err := store.Open(m.Data)
	harness.Check(t, err)
	defer db.Close()
	snapshot, err := query.Take(db)
	harness.Check(t, err)
	for start := range len(shown) {
		for end := start + 1; end <= len(shown); end++ {
			pattern, err := query.Compile(shown[start:end], query.PatternOptions{Fixed: true})
			harness.Check(t, err)
			found := 0
			for _, err := range snapshot.Grep(query.Search{Pattern: pattern, Filter: query.Filter{Types: []chain.Type{chain.TypeFileWrite}}}) {
				harness.Check(t, err)
				found++
			}
			harness.Equal(t, shown[start:end], found, 1)
		}
	}
}

// plainLines is a second, simple reading of what grep searches.
func plainLines(r chain.Record) []string {
	values := []string{string(r.Type), r.Actor, r.Summary}
	var walk func(value any)
	walk = func(value any) {
		switch value := value.(type) {
		case string:
			values = append(values, value)
		case float64:
			values = append(values, fmt.Sprint(value))
		case map[string]any:
			for _, member := range value {
				walk(member)
			}
		case []any:
			var words []string
			for _, item := range value {
				if word, ok := item.(string); ok {
					words = append(words, word)
				} else {
					walk(item)
				}
			}
			if words != nil {
				walk(strings.Join(words, " "))
			}
		}
	}
	var detail any
	_ = json.Unmarshal(r.Detail, &detail) // a stand-in has none
	walk(detail)
	return strings.Split(strings.Join(values, "\n"), "\n")
}

func TestGrepFindsExactlyWhatAPlainScanFinds(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(7, 8))
	letters := strings.Split("a b c d e k s K S \u212a ſ é É σ ς Σ 世 0 1 7 . _ - / \" \\ \t \n [ @ `", " ")
	var words []string
	word := func() string {
		if len(words) > 0 && random.IntN(3) > 0 {
			return words[random.IntN(min(len(words), 1<<random.IntN(14)))]
		}
		text := ""
		for range 2 + random.IntN(9) {
			text += letters[random.IntN(len(letters))]
		}
		words = append(words, text)
		return text
	}
	m := newMachine(t)
	m.Session("true") // the store's first record is of today, and so is the first archive
	for day := range 3 {
		s := begin(m, fmt.Sprint("c", day), fmt.Sprintf("2098-03-%d", 10+day), fmt.Sprint("/srv/", day%2))
		for range 250 {
			s.call("Bash", word()+" "+word(), false, func(o chain.Origin) {
				s.add("sh", word(), chain.Process{Origin: o, Argv: []string{word(), word()}})
				for range random.IntN(5) {
					s.write(o, chain.OpCreate, "/"+word())
				}
			})
		}
		s.end()
	}
	m.Audit("prune", "--before", "2098-03-12")
	m.Audit("erase", "40", "700", "3500", "--reason", "test", "--yes")
	m.Audit("verify")

	records := m.Records()
	var lines [][]string
	for _, r := range records {
		lines = append(lines, plainLines(r))
	}
	db, err := store.Open(m.Data)
	harness.Check(t, err)
	defer db.Close()
	snapshot, err := query.Take(db)
	harness.Check(t, err)
	if state := snapshot.State(); state.Pruned < 2000 || state.Last-state.Pruned < 1000 {
		t.Fatalf("records should be in archives and in the database: %+v", state)
	}

	piece := func() string {
		line := []rune(strings.Split(words[random.IntN(len(words))], "\n")[0])
		return regexp.QuoteMeta(string(line[random.IntN(len(line)/3+1):]))
	}
	found := 0
	for range 150 {
		forms := []string{"%[1]s", "%[1]s", "%s|%s", "%s.*%s", "(%s)?%s", "(%s)+ ?(%s)*", "^%s|%s$", "(%s){0,2}[a-c](%s){1,2}", "(?i:%s)|%s"}
		expression := fmt.Sprintf(forms[random.IntN(len(forms))], piece(), piece())
		options := query.PatternOptions{IgnoreCase: random.IntN(3) == 0, Word: random.IntN(6) == 0}
		if options.IgnoreCase && !strings.Contains(expression, "(?i") {
			expression = strings.ToUpper(expression)
		}
		search := query.Search{Invert: random.IntN(15) == 0, NewestFirst: random.IntN(6) == 0}
		search.Pattern, err = query.Compile(expression, options)
		harness.Check(t, err)
		if random.IntN(4) == 0 && !search.NewestFirst {
			search.Before, search.After = random.IntN(400), random.IntN(3)
		}
		passes := func(chain.Record) bool { return true }
		switch random.IntN(6) {
		case 0:
			search.Project, passes = "/srv/1", func(r chain.Record) bool { return strings.HasPrefix(r.SessionID, "c1000000") }
		case 1:
			search.Types, passes = []chain.Type{chain.TypeProcess}, func(r chain.Record) bool { return r.Type == chain.TypeProcess }
		case 2:
			search.Since = time.Date(2098, 3, 11, 9, 0, 1, 0, time.UTC)
			passes = func(r chain.Record) bool { return r.Timestamp >= "2098-03-11T09:00:01" }
		}

		if options.Word {
			expression = `(^|[^\pL\pN_])(` + expression + `)($|[^\pL\pN_])`
		}
		if options.IgnoreCase {
			expression = "(?i)" + expression
		}
		want := plainScan(records, lines, passes, regexp.MustCompile(expression), search)
		var got []int64
		for hit, err := range snapshot.Grep(search) {
			harness.Check(t, err)
			got = append(got, hit.Seq)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%q, %+v:\ngot  %v\nwant %v", expression, search, got, want)
		}
		if 0 < len(want) && len(want) < 10 {
			found++
		}
	}
	if found < 30 {
		t.Errorf("only %d searches were for something rare", found)
	}
}

func plainScan(records []chain.Record, lines [][]string, passes func(chain.Record) bool, re *regexp.Regexp, search query.Search) (seqs []int64) {
	var passed []int
	for i, r := range records {
		if passes(r) {
			passed = append(passed, i)
		}
	}
	known := map[string]bool{} // most lines recur, and regexp is slow
	matches := func(line string) bool {
		match, ok := known[line]
		if !ok {
			match = re.MatchString(line)
			known[line] = match
		}
		return match
	}
	next := 0
	for at, i := range passed {
		if slices.ContainsFunc(lines[i], matches) != search.Invert {
			for next = max(next, at-search.Before); next <= min(at+search.After, len(passed)-1); next++ {
				seqs = append(seqs, records[passed[next]].Seq)
			}
		}
	}
	if search.NewestFirst {
		slices.Reverse(seqs)
	}
	return seqs
}
