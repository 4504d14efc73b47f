package agent

import (
	"fmt"
	"time"

	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/text"
	"github.com/remora/remora/internal/timeutil"
)

func apiServiceUnavailable(s *Snapshot, now time.Time) []finding.Finding {
	list, ok := s.APIServices.Found()
	if !ok {
		return nil
	}
	var names, evidence []string
	since := now
	for _, api := range list.Items {
		// The agent serves those in its own namespace, so they only follow its state.
		if api.Spec.Service == nil || api.Spec.Service.Namespace == rancher.Namespace {
			continue
		}
		for _, c := range api.Status.Conditions {
			if c.Type == apiregistrationv1.Available && c.Status == apiregistrationv1.ConditionFalse {
				names = append(names, text.Short(api.Name))
				evidence = append(evidence, fmt.Sprintf("%s: %s: %s", api.Name, c.Reason, c.Message))
				since = timeutil.Earliest(since, s.ourTime(c.LastTransitionTime))
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	f := finding.APIServiceUnavailable.On("APIService "+names[0],
		"APIService %s is unavailable, so the child's APIs cannot be listed in full. "+
			"That can keep the agent from serving Rancher's pages or from starting, and keeps namespaces from being deleted.",
		text.List(names, 3)).Showing(evidence...)
	f.Subject = names[0]
	// Every new cluster, and every restart of its metrics server, looks like this for a while.
	if due := since.Add(min(5*time.Minute, s.StuckAfter)); now.Before(due) {
		f = f.As(v1alpha1.SeverityInfo).Until(due)
	}
	return one(f)
}
