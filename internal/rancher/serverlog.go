package rancher

import (
	"cmp"
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/redact"
	"github.com/remora/remora/internal/text"
	"github.com/remora/remora/internal/trace"
)

// The bounds of one look at Rancher's log.
const (
	loggedPods  = 5
	logLines    = 3000
	logBytes    = 2 << 20
	logSeconds  = 180
	lastRunTail = 100
	// keptLines is for each cluster, and for each other use.
	keptLines = 5
	keptBytes = 1 << 10
)

// ServerLog is the recent errors of Rancher's pods.
type ServerLog struct {
	// About has, by cluster ID, the lines that name that cluster and no other. No other line may be shown.
	About map[string]cause.Signals
	// Peers has the failures to connect to another replica.
	Peers cause.Signals
	// Fatal has, by the pod's name, the error that ended its last run.
	Fatal map[string]cause.Signal
	// Err is why a log could not be read.
	Err error
}

var (
	clusterID = regexp.MustCompile(`\bc-(?:m-)?[a-z0-9]{5,8}\b`)
	// echo matches what Rancher logs about any cluster that is not connected, whatever the cause.
	echo = regexp.MustCompile(`cluster not found|agent disconnected|[Cc]luster (context \S+ )?is unavailable|failed to find Session|` +
		`tunnel disconnect|context canceled|the object has been modified|agent is not connected`)
)

func (i *Inspector) readLogs(ctx context.Context, found *Installation) ServerLog {
	log := ServerLog{About: map[string]cause.Signals{}, Fatal: map[string]cause.Signal{}}
	if i.Log == nil {
		return log
	}
	secrets := &redact.Secrets{}
	secrets.Variables(found.Container().Env...)
	var mu sync.Mutex
	var reads []func()
	pods := found.AllPods()
	for _, pod := range pods[:min(len(pods), loggedPods)] {
		status := ServerStatus(pod)
		ask := func(options corev1.PodLogOptions, keep func(cause.Signal)) {
			options.Container, options.Timestamps, options.LimitBytes = status.Name, true, new(int64(logBytes))
			reads = append(reads, func() {
				lines, err := i.readErrors(ctx, pod, &options)
				mu.Lock()
				defer mu.Unlock()
				if !options.Previous { // The kubelet may no longer have the last run's log.
					log.Err = cmp.Or(log.Err, err)
				}
				for _, line := range slices.Backward(lines) {
					keep(line)
				}
			})
		}
		if status.State.Running != nil {
			ask(corev1.PodLogOptions{TailLines: new(int64(logLines)), SinceSeconds: new(int64(logSeconds))},
				func(line cause.Signal) { log.keep(line, secrets) })
		}
		if status.LastTerminationState.Terminated != nil {
			ask(corev1.PodLogOptions{TailLines: new(int64(lastRunTail)), Previous: true}, func(line cause.Signal) {
				if line.Level >= cause.Fatal {
					log.Fatal[pod.Name] = shortened(line)
				}
			})
		}
	}
	read.Together(reads...)
	for _, lines := range log.About {
		slices.SortStableFunc(lines, func(a, b cause.Signal) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Text, b.Text)) })
	}
	return log
}

// keep takes the lines of a pod from the newest to the oldest, and keeps each kind of line once.
func (l *ServerLog) keep(line cause.Signal, secrets *redact.Secrets) {
	if strings.Contains(line.Text, "Failed to connect to peer") {
		if len(l.Peers) < loggedPods*keptLines {
			l.Peers = append(l.Peers, shortened(line))
		}
		return
	}
	// Rancher joins the errors of all clusters whose controllers do not start into one line.
	const joint = "failed to start user controllers for cluster "
	parts := []string{line.Text}
	if strings.Count(line.Text, joint) > 1 {
		parts = strings.Split(strings.ReplaceAll(line.Text, joint, "\n"+joint), "\n")[1:]
	}
	for _, part := range parts {
		ids := slices.Compact(clusterID.FindAllString(part, -1))
		if len(ids) != 1 || len(l.About[ids[0]]) >= keptLines || echo.MatchString(part) {
			continue
		}
		id := strings.Clone(ids[0])
		line.Text = strings.Clone(text.Shorten(secrets.Hide(text.Bounded(part)), keptBytes))
		if !slices.ContainsFunc(l.About[id], func(old cause.Signal) bool { return text.Shape(old.Text) == text.Shape(line.Text) }) {
			l.About[id] = append(l.About[id], line)
		}
	}
}

// readErrors dates each line by the kubelet's time, since Rancher's own has no zone.
func (i *Inspector) readErrors(ctx context.Context, pod *corev1.Pod, options *corev1.PodLogOptions) (lines cause.Signals, err error) {
	var all []byte
	err = trace.Other(ctx, trace.Management, "the log of Pod "+pod.Namespace+"/"+pod.Name, func() error {
		stream, err := i.Log(ctx, pod, options)
		if err != nil {
			return err
		}
		defer stream.Close()
		all, err = io.ReadAll(io.LimitReader(stream, logBytes))
		return err
	})
	for raw := range strings.Lines(string(all)) {
		stamp, rest, _ := strings.Cut(raw, " ")
		at, undated := time.Parse(time.RFC3339, stamp)
		if undated != nil {
			rest = raw
		}
		// The text stays whole, since a cut could take out the ID of a second cluster.
		if level := cause.Lines(rest, at).Last().Level; level >= cause.Error {
			lines = append(lines, cause.Signal{Source: cause.RancherLog, Time: at, Level: level, Text: strings.TrimSpace(rest)})
		}
	}
	return lines, err
}

// shortened lets go of the log that the line is a part of.
func shortened(line cause.Signal) cause.Signal {
	line.Text = strings.Clone(text.Shorten(line.Text, keptBytes))
	return line
}
