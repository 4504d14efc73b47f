package controllers

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/engine"
)

func TestTheLengthOfARest(t *testing.T) {
	now := time.Now()
	contested := engine.Result{Status: v1alpha1.RancherImportStatus{
		Repairs: slices.Repeat([]v1alpha1.Repair{{Action: v1alpha1.RestoreObjects, Time: metav1.NewTime(now)}}, 10),
	}}
	for name, tc := range map[string]struct {
		result     engine.Result
		took, want time.Duration
	}{
		"a quick step":                   {engine.Result{Complete: true}, 200 * time.Millisecond, 600 * time.Millisecond},
		"a slow step":                    {engine.Result{Complete: true}, time.Minute, maxRest},
		"a step with writes left":        {engine.Result{}, time.Second, 0},
		"an agent that is deleted often": {contested, time.Millisecond, maxRest},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(restAfter(tc.result, tc.took, now)).To(Equal(tc.want)) })
	}
}

func TestResultsAreStoredOnce(t *testing.T) {
	cluster := client.ObjectKey{Name: "web"}
	for name, end := range map[string]func(context.Context, context.CancelFunc, *rests){
		"at the cluster's turn":  func(_ context.Context, _ context.CancelFunc, r *rests) { r.end(cluster) },
		"if that turn is late":   func(context.Context, context.CancelFunc, *rests) { time.Sleep(maxRest + time.Millisecond) },
		"when the manager stops": func(ctx context.Context, stop context.CancelFunc, r *rests) { stop(); _ = r.Start(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, r, stores := NewWithT(t), &rests{}, &atomic.Int32{}
				ctx, stop := context.WithCancel(t.Context())
				defer stop()
				r.begin(ctx, cluster, time.Second, counting(stores))
				g.Expect(r.left(cluster)).To(Equal(time.Second))
				g.Expect(stores.Load()).To(BeZero())

				end(ctx, stop, r)
				g.Expect(stores.Load()).To(BeEquivalentTo(1))
				g.Expect(r.left(cluster)).To(BeNumerically("<=", 0))

				time.Sleep(time.Minute)
				r.end(cluster)
				g.Expect(stores.Load()).To(BeEquivalentTo(1))
			})
		})
	}
}

func TestAStepThatEndsWhileTheManagerStopsIsStoredAtOnce(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	stop()
	var stores atomic.Int32
	new(rests).begin(ctx, client.ObjectKey{Name: "web"}, time.Hour, counting(&stores))
	NewWithT(t).Expect(stores.Load()).To(BeEquivalentTo(1))
}

func counting(stores *atomic.Int32) func() error {
	return func() error {
		stores.Add(1)
		return nil
	}
}
