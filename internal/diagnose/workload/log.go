package workload

import (
	"regexp"
	"slices"
	"strings"

	"github.com/remora/remora/internal/text"
)

type level int

const (
	// routine lines say that they are no errors, and plain ones do not say what they are.
	routine level = iota
	plain
	failed
	fatal
	panicked
)

// levels knows logrus, zap, klog, Rancher's own format, its entry script, cobra and the Go runtime.
var levels = []struct {
	level level
	marks *regexp.Regexp
}{
	{panicked, regexp.MustCompile(`^(panic: |fatal error: )|level=panic`)},
	{fatal, regexp.MustCompile(`level=fatal|^FATA\[|\[FATAL\]|^F\d{4} |"level":"fatal"|^Error: |^exec \S+: |^Fatal `)},
	{routine, regexp.MustCompile(`level=(info|debug|trace)|^(INFO|DEBU)[:\[]|\[(INFO|DEBUG|TRACE)\]|^I\d{4} |"level":"(info|debug)"|\t(INFO|DEBUG)\t`)},
	{failed, regexp.MustCompile(`level=(error|warning)|^(ERRO|WARN)\[|\[WARNING\]|^[EW]\d{4} |"level":"error"|\bERROR\b`)},
}

// line is one line of a log.
type line struct {
	// raw is for evidence, and words, without a logger's escapes, for matching.
	raw, words string
	level      level
}

var (
	colours = regexp.MustCompile(`\x1b\[[\d;]*m`)
	escapes = strings.NewReplacer(`\\\"`, `"`, `\"`, `"`, `\r`, " ", `\n`, " ")
)

// maxLineBytes is far more than any error needs, and bounds the work on a line that is a dump.
const maxLineBytes = 4 << 10

func parseLog(log string) (lines []line) {
	for raw := range strings.Lines(log) {
		if raw = strings.TrimSpace(raw); raw == "" {
			continue
		}
		if len(raw) > maxLineBytes {
			raw = text.Clean(raw, maxLineBytes)
		}
		raw = colours.ReplaceAllString(raw, "")
		l := line{raw: raw, words: escapes.Replace(raw), level: plain}
		for _, known := range levels {
			if known.marks.MatchString(raw) {
				l.level = known.level
				break
			}
		}
		lines = append(lines, l)
	}
	return lines
}

// errorsOf gives the latest lines that match, each kind once and the oldest first: a few to show, and more to compare with.
func errorsOf(lines []line, match func(line) bool) Cause {
	const shown, compared = 3, 20
	var found, shapes []string
	for _, l := range slices.Backward(lines) {
		if len(found) == compared {
			break
		}
		if !match(l) {
			continue
		}
		if shape := text.Shape(l.raw); !slices.Contains(shapes, shape) {
			found, shapes = append(found, l.raw), append(shapes, shape)
		}
	}
	slices.Reverse(found)
	return Cause{Evidence: found[max(0, len(found)-shown):], Nearby: found}
}

func isError(l line) bool { return l.level >= failed }

// unknown is the evidence for a cause that is not known: the last errors or, without any, the last lines that may be one.
func unknown(lines []line) Cause {
	if why := errorsOf(lines, isError); len(why.Evidence) > 0 {
		return why
	}
	return errorsOf(lines, func(l line) bool { return l.level == plain })
}

// explain says what one line means. Only the agent's own containers are taken to talk to Rancher.
func (s Snapshot) explain(l line, own bool) Cause {
	why := commonError(l.words)
	if !why.Known() && own && s.Known != nil {
		why = s.Known(l.words)
	}
	if failure, ok := s.Parse(l.words); ok && !why.Known() && own {
		why = s.failed(failure)
	}
	return why.showing(l.raw)
}

var (
	stackLine = regexp.MustCompile(`^goroutine \d+ .*\[.*\]:$`)
	// frame matches a call in a stack trace, and runtimeFrame one that only passes a panic on.
	frame        = regexp.MustCompile(`^[\w./-]+\.[\w().*\[\]]+\(.*\)$`)
	runtimeFrame = regexp.MustCompile(`^(runtime|panic|k8s\.io/apimachinery/pkg/util/runtime)\b`)
)

// lastWords says why a program ended. What it logged as fatal decides, whether or not that is known:
// an earlier error is one that it outlived. So is any error of a program that was killed.
func (s Snapshot) lastWords(lines []line, own, killed bool) Cause {
	const panics = "That is a bug in the agent, or a state of the cluster that it does not expect. Search its issues for the evidence, and see that its version is Rancher's. The whole trace: "
	if i := slices.IndexFunc(lines, func(l line) bool { return l.level == panicked }); i >= 0 {
		why := because(panics+s.LogCommand()+" --previous.", "it panics (%s)", text.Steady(lines[i].words, 200)).showing(lines[i].raw)
		if j := slices.IndexFunc(lines[i:], func(l line) bool { return frame.MatchString(l.raw) && !runtimeFrame.MatchString(l.raw) }); j >= 0 {
			why = why.showing(lines[i+j].raw)
		}
		// Some programs panic on any error.
		if known := s.explain(lines[i], own); known.Known() {
			return known
		}
		return why
	}
	for i, l := range slices.Backward(lines) {
		if l.level != fatal {
			continue
		}
		if why := s.explain(l, own); why.Known() {
			return why
		}
		// A broken API group takes the agent down with errors of many kinds.
		if why := s.latest(lines[:i], own, 5); unanswered.MatchString(strings.Join(why.Evidence, "")) {
			return why.showing(l.raw)
		}
		return unknown(lines[:i+1])
	}
	if slices.ContainsFunc(lines, func(l line) bool { return stackLine.MatchString(l.raw) }) {
		return because(panics+s.LogCommand()+" --previous.", "it panics, with a trace so long that its start was not read")
	}
	if why := s.latest(lines, own, 5); why.Known() && !killed {
		return why
	}
	return unknown(lines)
}

// progress matches a line after which earlier errors are over.
var progress = regexp.MustCompile(`Connected to proxy|/ping is accessible|Waiting for secret|successfully (registered|acquired)`)

// latest finds the newest known error among the last few. Requests to other hosts fail all the time
// in a closed network, and explain nothing.
func (s Snapshot) latest(lines []line, own bool, few int) (vague Cause) {
	for _, l := range slices.Backward(lines) {
		if few == 0 || progress.MatchString(l.words) {
			break
		}
		if l.level == routine {
			continue
		}
		few--
		switch why := s.explain(l, own); {
		case !why.Known() || why.Failure.Peer == Elsewhere:
		case why.Failure.Why == BadHandshake: // The line before it has the status.
			vague = First(vague, why)
		case vague.Known() && why.Failure.Status == 0:
			return vague
		default:
			return why
		}
	}
	return vague
}

// Logged is the newest known error of the agent's log, or else only evidence.
func (s Snapshot) Logged() Cause {
	lines := parseLog(s.Log)
	if why := s.latest(lines, true, 100); why.Known() {
		return why
	}
	since := 0
	for i, l := range lines {
		if progress.MatchString(l.words) {
			since = i
		}
	}
	return unknown(lines[since:])
}

// Last is the newest line of the log that matches, or nothing.
func (s Snapshot) Last(pattern *regexp.Regexp) string {
	for _, l := range slices.Backward(parseLog(s.Log)) {
		if pattern.MatchString(l.words) {
			return l.raw
		}
	}
	return ""
}
