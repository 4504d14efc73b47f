package workload

import (
	"net/http"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/cause"
)

// RancherReturn is what is known of the end of Rancher's last outage. It is asked only for an agent in a crash loop.
type RancherReturn struct {
	// Answers is true if Rancher answers Remora. That alone is no sign: it may have done so while the agent failed.
	Answers bool
	// At is when, by our clock, Rancher started or was first seen to answer again. It is zero if neither is known.
	At time.Time
}

// lastRun is how a container in a crash loop last failed.
type lastRun struct {
	container
	why cause.Cause
	// ended is by the child's clock.
	ended time.Time
	// outlasted is true if an earlier pass has seen the end of this failure's cause.
	outlasted bool
}

// sign is a change, after a failure, that has taken the failure's cause away. A new pod that fails again is
// newer than the change, so one sign never leads to two deletions.
type sign struct {
	gone bool
	// awaited is true while the cause is seen to stand in the child.
	awaited bool
	// says is a sentence, for a cause that has gone.
	says string
}

// signFor looks only for the sign that fits the failure.
func (s Snapshot) signFor(run lastRun) sign {
	after := func(t time.Time) bool { return !t.IsZero() && !t.Before(run.ended) }
	switch {
	case nameFails(run.why):
		dns, found := s.Around.DNS.Found()
		if !found {
			return sign{}
		}
		since, serving := dns.ServingSince()
		return sign{gone: serving && after(since), awaited: dns.Down(),
			says: "Its last run could not resolve a name, and the cluster's DNS has become ready since"}
	case run.missedRancher():
		return sign{gone: run.outlasted || !s.Return.At.IsZero() && after(s.Return.At.Add(s.Skew)),
			says: "Its last run could not reach Rancher, and Rancher has come back since"}
	case run.starved():
		ranges, listed := s.Around.LimitRanges.Found()
		if !listed || !defaulted(run.pod, run.Name, corev1.ResourceMemory) {
			return sign{}
		}
		lifted := ranges.Continue == "" && !slices.ContainsFunc(ranges.Items, run.stillLimitedBy)
		return sign{gone: lifted, awaited: !lifted,
			says: "Its last run ran out of memory at a limit from a LimitRange, which is gone or has been raised"}
	case run.why.ID == cause.ServiceAccountForbidden:
		return sign{gone: after(s.RightsGiven), says: "Its last run lacked rights, and its role and binding have been put back since"}
	}
	return sign{}
}

// missedRancher reports whether the run failed as runs do while Rancher, or what stands in front of it, is away.
func (run lastRun) missedRancher() bool {
	f := run.why.Failure
	switch {
	case f.Peer != cause.Rancher || f.Layer == cause.DNS || f.Why == cause.Unauthorized:
		return false
	case f.Status >= http.StatusInternalServerError:
		return true
	}
	// An ingress without a route to Rancher answers 404.
	return f.Layer != cause.Proxy && (f.Status == 0 || f.Status == http.StatusNotFound)
}

// starved includes a limit so low that the runtime cannot start the container.
func (run lastRun) starved() bool {
	exit := run.exit()
	return exit.Reason == "OOMKilled" || exit.Reason == "StartError" && strings.Contains(exit.Message, "memory")
}

// stillLimitedBy reports whether the LimitRange would give a new pod no more memory than this pod has.
func (run lastRun) stillLimitedBy(r corev1.LimitRange) bool {
	limits := run.spec().Resources.Limits
	return slices.ContainsFunc(r.Spec.Limits, func(item corev1.LimitRangeItem) bool {
		given, has := item.Default[corev1.ResourceMemory]
		return item.Type == corev1.LimitTypeContainer && has && given.Cmp(*limits.Memory()) <= 0
	})
}
