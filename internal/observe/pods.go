package observe

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/diagnose/workload"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/target"
)

func listPods(ctx context.Context, child client.Reader, namespace string, own client.MatchingLabels) read.Result[*corev1.PodList] {
	return read.List[corev1.PodList](ctx, child, client.InNamespace(namespace), own, podutil.NotFailed, maxListed)
}

// readSigns reads what may explain the pods of Rancher's agent or of Fleet's agent.
func readSigns(ctx context.Context, child target.Child, needs workload.Needs) (signs workload.Signs) {
	log := func(run *workload.Run) (string, error) {
		if run == nil {
			return "", nil
		}
		return child.Log(ctx, run.Pod, run.Container, run.Previous)
	}
	read.Together(
		func() {
			if needs.Given {
				signs.Given = ReadGiven(ctx, child, needs.Namespace, needs.Pods)
			}
		},
		func() { signs.Log, signs.LogErr = log(needs.Log) },
		func() { signs.PreviousLog, signs.PreviousLogErr = log(needs.PreviousLog) },
		func() {
			if needs.Events {
				signs.Events, signs.EventsErr = readEvents(ctx, child, needs.Namespace, needs.Name)
			}
		},
	)
	return signs
}

// readEvents keeps the latest Warnings about the objects whose names begin with the agent's name.
func readEvents(ctx context.Context, child client.Reader, namespace, name string) (events []corev1.Event, err error) {
	const kept = 50
	err = read.Pages(ctx, child, &corev1.EventList{}, read.Paging{Size: 250, Most: 2000}, func(page *corev1.EventList) {
		for _, e := range page.Items {
			if strings.HasPrefix(e.InvolvedObject.Name, name) {
				events = append(events, e)
			}
		}
		slices.SortStableFunc(events, func(a, b corev1.Event) int { return workload.LastSeen(a).Compare(workload.LastSeen(b).Time) })
		events = slices.Clone(events[max(0, len(events)-kept):])
	}, client.InNamespace(namespace), client.MatchingFields{"type": corev1.EventTypeWarning})
	return events, err
}
