package controllers

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestARestoredClusterWaitsBehindDamagedOnesAndAheadOfRoutine(t *testing.T) {
	g, q := NewWithT(t), newQueue("")
	defer q.ShutDown()
	q.ring(priorityRoutine, client.ObjectKey{Name: "healthy"})
	q.ring(priorityChild, client.ObjectKey{Name: "restored"}, client.ObjectKey{Name: "damaged"})
	q.ring(priorityUrgent, client.ObjectKey{Name: "disconnected"})
	q.sendBack(client.ObjectKey{Name: "restored"}, time.Now())

	var order []string
	for left := 4; left > 0; left-- {
		g.Eventually(q.Len).Should(Equal(left))
		request, _, _ := q.GetWithPriority()
		order = append(order, request.Name)
		q.Done(request)
	}
	g.Expect(order).To(Equal([]string{"damaged", "disconnected", "restored", "healthy"}))
}
