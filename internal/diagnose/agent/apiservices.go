package agent

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/text"
)

// readAPIServices lists those that another server than the API server itself serves, which are a few at most.
func readAPIServices(ctx context.Context, c client.Reader) read.Result[*apiregistrationv1.APIServiceList] {
	aggregated, _ := labels.NewRequirement("kube-aggregator.kubernetes.io/automanaged", selection.DoesNotExist, nil)
	result := read.List[apiregistrationv1.APIServiceList](ctx, c, client.MatchingLabelsSelector{Selector: labels.NewSelector().Add(*aggregated)}, maxListed)
	if apierrors.IsNotFound(result.Err()) {
		return read.Absent[*apiregistrationv1.APIServiceList]()
	}
	return result
}

func apiServiceUnavailable(s *Snapshot, _ time.Time) []finding.Finding {
	list, ok := s.APIServices.Found()
	if !ok {
		return nil
	}
	var names, evidence []string
	for _, api := range list.Items {
		// The agent serves those in its own namespace, so they only follow its state.
		if api.Spec.Service == nil || api.Spec.Service.Namespace == rancher.Namespace {
			continue
		}
		for _, c := range api.Status.Conditions {
			if c.Type == apiregistrationv1.Available && c.Status == apiregistrationv1.ConditionFalse {
				names, evidence = append(names, text.Short(api.Name)), append(evidence, fmt.Sprintf("%s: %s: %s", api.Name, c.Reason, c.Message))
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	return one(finding.APIServiceUnavailable.On("APIService "+names[0],
		"APIService %s is unavailable, so the child's APIs cannot be listed in full. That can keep the agent from serving Rancher's pages or from starting, and keeps namespaces from being deleted.",
		text.List(names, 3)).WithRemedy(workload.RepairAPIServices(names)).Showing(evidence...))
}
