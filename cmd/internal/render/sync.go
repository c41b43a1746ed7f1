package render

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"agentaudit/recorder/publish"
	"agentaudit/recorder/query"
)

// SyncPreview shows every text and number in a report, and names the metrics that it has none of yet.
func (o *Output) SyncPreview(report *publish.Report) {
	fmt.Fprintf(o, "Totals since %s, sent with:\n  %s\n\n", report.Start.In(o.Now.Location()).Format(time.DateTime), query.Printable(attributeText(report.Resource)))
	table := o.Table(Column{Name: "METRIC"}, Column{Name: "VALUE", Right: true}, Column{Name: "ATTRIBUTES"})
	for _, metric := range publish.Metrics() {
		figures := slices.DeleteFunc(slices.Clone(report.Figures), func(f publish.Figure) bool { return f.Metric != metric.Name })
		if len(figures) == 0 {
			_ = table.Add(Cell{Text: metric.Name, Style: Dim}, Cell{Text: "-", Style: Dim}, Cell{Text: "none yet: " + strings.ToLower(metric.Description), Style: Dim})
		}
		for _, f := range figures {
			value, attributes := Number(f.Value), f.Attributes()
			for i, a := range attributes { // in short, to fit a terminal
				attributes[i][0] = strings.NewReplacer("audit.", "", "gen_ai.", "", ".name", "", "request.", "", "token.", "").Replace(a[0])
			}
			switch metric.Name {
			case publish.MetricCost:
				value = strconv.FormatFloat(float64(f.Value)/1e9, 'f', -1, 64)
			case publish.MetricScore:
				attributes = append(attributes, publish.Attribute{"score", strconv.FormatFloat(f.Score, 'f', -1, 64)})
			}
			_ = table.Add(Cell{Text: metric.Name, Style: Cyan}, Cell{Text: value}, Cell{Text: attributeText(attributes)}) // errors stick until Close
		}
	}
	_ = table.Flush()
	fmt.Fprintln(o, "\nNo record, command, path, project name, tool name or prompt is sent.")
}

func attributeText(attributes []publish.Attribute) string {
	var words []string
	for _, a := range attributes {
		words = append(words, a[0]+"="+a[1])
	}
	return strings.Join(words, " ")
}

// SyncPlaces says where figures go, and how that has gone.
func (o *Output) SyncPlaces(to publish.Settings, state *publish.State) {
	show := func(title, place, note string, d publish.Delivery) {
		if place == "" {
			return
		}
		fmt.Fprintf(o, "%s: %s%s\n", title, query.Printable(place), note)
		if !d.Succeeded.IsZero() {
			fmt.Fprintln(o, "  last delivered", d.Succeeded.In(o.Now.Location()).Format(time.DateTime))
		}
		if d.Error != "" {
			fmt.Fprintln(o, "  last attempt failed:", query.Printable(d.Error))
		}
	}
	show("collector", to.Endpoint, "", state.Collector)
	show("daily files", to.Daily, ", encrypted to "+Count(len(to.Recipients), "recipient"), state.Files)
}

// SyncStatus is [Output.SyncPlaces] with what waits to be sent.
func (o *Output) SyncStatus(to publish.Settings, state *publish.State, totalsWait bool) {
	fmt.Fprintln(o, "sync is on")
	o.SyncPlaces(to, state)
	if totalsWait {
		fmt.Fprintln(o, "new totals wait for the collector")
	}
	if days := slices.Sorted(maps.Keys(state.Days)); len(days) > 0 && to.Daily != "" {
		fmt.Fprintf(o, "%s from %s on yet to go; the recorder sends a day once it has closed\n", Count(len(days), "daily file"), days[0])
	}
}
