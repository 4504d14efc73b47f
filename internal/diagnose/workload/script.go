package workload

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remora/remora/internal/cause"
)

// The cluster agent starts with package/run.sh, which sets no time limits and hides the errors of its download of the CA.

const (
	// hangsAfter is far longer than any step of the script takes. On a very busy node, a step may take up to surelyHangsAfter.
	hangsAfter       = 20 * time.Second
	surelyHangsAfter = 45 * time.Second
)

// jqFails has the exit codes of jq 1.6 and 1.7 for input that is not JSON. The script passes them on, and the agent has neither.
var jqFails = []int32{4, 5}

// hung says at which request the script of a running container waits. The script logs a line after each request.
func (s Snapshot) hung() (why cause.Cause) {
	c, running := s.first(container.atWork)
	lines := cause.Lines(s.Log, s.Now)
	last := lines.Last()
	if !running || s.age(c.State.Running.StartedAt) < patience(c) {
		return why
	}
	pings := last.Has("INFO: Using resolv.conf", "WARN: Loopback address found")
	switch {
	case pings && s.ScriptRoute.Proxied(s.Server()):
		why = s.Script().Because(cause.ProxyHangs)
	case pings:
		why = s.Because(cause.PingHangs)
	// Only a host name gets the line about its address.
	case s.FetchesCA && (resolvesTo.MatchString(last.Text) || last.Has("/ping is accessible") && s.serverAddress().IsValid()):
		why = s.Because(cause.LargeAnswerHangs)
	default:
		return why
	}
	why.Passing = c.RestartCount == 0 && s.age(c.State.Running.StartedAt) < surelyHangsAfter
	return why.Showing(last.Text)
}

// pingHangs reports whether the script's first request gets no answer.
func pingHangs(why cause.Cause) bool { return why.ID == cause.PingHangs || why.ID == cause.ProxyHangs }

// patience is short after a run that failed in about the time that curl waits, so that a restart does not hide the cause.
func patience(c container) time.Duration {
	const curlWaitsAtMost, slowStep = 6 * time.Minute, 2 * time.Second
	exit := c.exit()
	if took := exit.FinishedAt.Sub(exit.StartedAt.Time); exit.ExitCode != 0 && took > surelyHangsAfter && took < curlWaitsAtMost {
		return slowStep
	}
	return hangsAfter
}

// caNotFetched corrects the script, which says that Rancher has no CA whenever its download fails.
func (s Snapshot) caNotFetched(why cause.Cause, c container) cause.Cause {
	saysNoCA := slices.ContainsFunc(why.Evidence, func(line string) bool { return strings.Contains(line, "no CA certificate configured") })
	if why.ID != cause.ServedCADiffers || !saysNoCA || !s.RancherHasCA {
		return why
	}
	id, exit := cause.CANotFetched, c.exit()
	if exit.StartedAt.Unix() > 0 && exit.FinishedAt.Sub(exit.StartedAt.Time) > surelyHangsAfter {
		id = cause.LargeAnswerHangs
	}
	return s.Because(id).Showing(why.Evidence...)
}

var (
	resolvesTo = regexp.MustCompile(`(?m)^INFO: \S+ resolves to ?(.*)$`)
	resolvConf = regexp.MustCompile(`(?m)^INFO: Using resolv\.conf: (.*)$`)
)

// resolver is the pod's resolv.conf, as the script logs it on one line.
type resolver struct{ servers, search []string }

func (s Snapshot) resolver() (r resolver) {
	match := resolvConf.FindStringSubmatch(s.Log)
	if match == nil {
		return r
	}
	var key string
	for word := range strings.FieldsSeq(match[1]) {
		switch {
		case word == "nameserver" || word == "search" || word == "options" || word == "domain":
			key = word
		case key == "nameserver":
			r.servers = append(r.servers, word)
		case key == "search":
			r.search = append(r.search, strings.TrimSuffix(word, "."))
		}
	}
	return r
}

// domains splits the search list into the cluster's own domain, and the domains that the node adds.
func (r resolver) domains() (cluster string, others []string) {
	for i, domain := range r.search {
		if own, ok := strings.CutPrefix(domain, "svc."); ok {
			return own, r.search[min(i+2, len(r.search)):]
		}
	}
	return "", nil
}
