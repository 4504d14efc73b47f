package controllers

import (
	"context"
	"errors"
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

func TestResultsAreStoredOnceWhenTheRestEnds(t *testing.T) {
	g, cluster, errDown := NewWithT(t), client.ObjectKey{Name: "web"}, errors.New("down")
	var r rests
	stores := 0
	store := func() error {
		stores++
		return errDown
	}
	g.Expect(r.left(cluster)).To(BeNumerically("<=", 0))
	g.Expect(r.begin(t.Context(), cluster, time.Hour, store)).To(Succeed())
	g.Expect(r.left(cluster)).To(BeNumerically(">", time.Minute))
	g.Expect(stores).To(BeZero())

	g.Expect(r.end(cluster)).To(MatchError(errDown))
	g.Expect(r.end(cluster)).To(Succeed())
	g.Expect(r.left(cluster)).To(BeNumerically("<=", 0))
	g.Expect(stores).To(Equal(1))
}

func TestResultsDoNotWaitForTheClustersTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, cluster, errDown := NewWithT(t), client.ObjectKey{Name: "web"}, errors.New("down")
		var r rests
		var stores atomic.Int32
		g.Expect(r.begin(t.Context(), cluster, time.Second, func() error {
			stores.Add(1)
			return errDown
		})).To(Succeed())
		time.Sleep(maxRest + time.Millisecond)
		g.Expect(stores.Load()).To(BeEquivalentTo(1))
		g.Expect(r.end(cluster)).To(MatchError(errDown))
		g.Expect(stores.Load()).To(BeEquivalentTo(1))
	})
}

func TestAStepThatEndsWhileTheManagerStopsIsStoredAtOnce(t *testing.T) {
	g, errDown := NewWithT(t), errors.New("down")
	ctx, stop := context.WithCancel(t.Context())
	stop()
	var r rests
	g.Expect(r.begin(ctx, client.ObjectKey{Name: "web"}, time.Hour, func() error { return errDown })).To(MatchError(errDown))
}
