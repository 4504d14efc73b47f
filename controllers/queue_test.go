package controllers

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestARestoredClusterWaitsBehindDamagedOnesAndAheadOfRoutine(t *testing.T) {
	g, q := NewWithT(t), newQueue("")
	defer q.ShutDown()
	q.add(priorityRoutine, client.ObjectKey{Name: "healthy"})
	q.add(priorityChild, client.ObjectKey{Name: "restored"}, client.ObjectKey{Name: "damaged"})
	q.add(priorityUrgent, client.ObjectKey{Name: "disconnected"})
	q.postpone(client.ObjectKey{Name: "restored"}, priorityChange, 0)

	var order []string
	for left := 4; left > 0; left-- {
		g.Eventually(q.Len).Should(Equal(left))
		request, _, _ := q.GetWithPriority()
		order = append(order, request.Name)
		q.Done(request)
	}
	g.Expect(order).To(Equal([]string{"damaged", "disconnected", "restored", "healthy"}))
}

func TestAClusterThatWasSentBackWaitsWhateverQueuesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q, cluster, until := newQueue(""), client.ObjectKey{Name: "contested"}, time.Now().Add(maxPostponed)
		defer q.ShutDown()
		q.postpone(cluster, priorityChange, maxPostponed)
		q.add(priorityChild, cluster)
		time.AfterFunc(time.Second, func() { q.add(priorityChild, cluster) })

		q.GetWithPriority()
		NewWithT(t).Expect(time.Now()).To(BeTemporally("==", until))
	})
}

func TestTheReportsOfAnOutageAreSpreadAndNoneIsLost(t *testing.T) {
	for children, want := range map[int]time.Duration{1: 0, 400: 8 * time.Second, 5000: maxTroubleWait} {
		synctest.Test(t, func(t *testing.T) {
			q, began := newQueue(""), time.Now()
			defer q.ShutDown()
			for i := range children {
				q.addTroubled(client.ObjectKey{Name: strconv.Itoa(i)})
			}
			for range children {
				q.GetWithPriority()
			}
			NewWithT(t).Expect(time.Since(began)).To(BeNumerically("~", want, time.Second/2))
		})
	}
}

func TestNoNumberOfRestlessChildrenStarvesARoutinePass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const restless = 30
		q := newQueue("")
		defer q.ShutDown()
		for i := range restless {
			q.addTroubled(client.ObjectKey{Name: strconv.Itoa(i)})
		}
		time.Sleep(time.Second)
		q.add(priorityRoutine, client.ObjectKey{Name: "quiet"})

		var order []string
		for range restless + 1 {
			request, _, _ := q.GetWithPriority()
			order = append(order, request.Name)
			q.addTroubled(request.NamespacedName)
			q.Done(request)
			time.Sleep(time.Second)
		}
		NewWithT(t).Expect(order).To(ContainElement("quiet"))
	})
}
