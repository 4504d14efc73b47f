package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"
)

type report struct {
	Time    time.Time `json:"time"`
	Go      string    `json:"go"`
	Cores   int       `json:"cores"`
	Options options   `json:"options"`
	Figures []figure  `json:"figures"`

	scenario string
}

// figure is one measurement. Without a goal it only informs.
type figure struct {
	Scenario string  `json:"scenario"`
	Name     string  `json:"name"`
	Value    float64 `json:"value"`
	Unit     string  `json:"unit,omitempty"`
	Goal     string  `json:"goal,omitempty"`
	Met      *bool   `json:"met,omitempty"`
}

func newReport(o options) report {
	return report{Time: time.Now().UTC(), Go: runtime.Version(), Cores: runtime.NumCPU(), Options: o}
}

// begin drops the figures of the scenario's last run.
func (r *report) begin(scenario string) {
	r.scenario = scenario
	r.Figures = slices.DeleteFunc(r.Figures, func(f figure) bool { return f.Scenario == scenario })
}

func (r *report) note(name string, value float64, unit string) {
	r.Figures = append(r.Figures, figure{Scenario: r.scenario, Name: name, Value: value, Unit: unit})
}

func (r *report) atMost(limit float64, name string, value float64, unit string) {
	r.Figures = append(r.Figures, figure{r.scenario, name, value, unit, fmt.Sprintf("<= %.4g", limit), new(value <= limit)})
}

func (r *report) atLeast(limit float64, name string, value float64, unit string) {
	r.Figures = append(r.Figures, figure{r.scenario, name, value, unit, fmt.Sprintf(">= %.4g", limit), new(value >= limit)})
}

func (r *report) none(name string, count int) { r.atMost(0, name, float64(count), "") }

// missed is an error if any goal is not met.
func (r *report) missed() error {
	if i := slices.IndexFunc(r.Figures, func(f figure) bool { return f.Met != nil && !*f.Met }); i >= 0 {
		return fmt.Errorf("a goal is not met, the first in scenario %s: %s", r.Figures[i].Scenario, r.Figures[i].Name)
	}
	return nil
}

func (r *report) print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SCENARIO\tMEASURE\tFIGURE\tGOAL\tRESULT")
	for _, f := range r.Figures {
		result := ""
		if f.Met != nil {
			result = map[bool]string{true: "met", false: "NOT MET"}[*f.Met]
		}
		format := map[bool]string{true: "%.0f", false: "%.3g"}[f.Value >= 100]
		fmt.Fprintf(table, "%s\t%s\t"+format+" %s\t%s\t%s\n", f.Scenario, f.Name, f.Value, f.Unit, f.Goal, result)
	}
	_ = table.Flush() // The JSON has the same.
}

func (r *report) write(path string) error {
	data, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(data, '\n'), 0o600)
}

// percentile is by nearest rank, in milliseconds.
func percentile(times []time.Duration, p int) float64 {
	return milliseconds(slices.Sorted(slices.Values(times))[(len(times)*p+99)/100-1])
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
