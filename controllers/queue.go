package controllers

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// A damaged child never waits behind a round of healthy ones.
const (
	priorityRoutine = -100
	priorityChange  = 0
	priorityUrgent  = 50
	priorityChild   = 100
)

const controllerName = "rancherimport"

// An outage of hundreds of children is as many status writes, and a repair would wait among them.
const (
	troublePerSecond = 50
	maxTroubleWait   = 30 * time.Second
)

// queue holds the Clusters that need a pass.
type queue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	// namespace, if set, is the only one whose Clusters are ours.
	namespace string
	postponed *sync.Map
	trouble   *rate.Limiter
}

func newQueue(namespace string) queue {
	return queue{
		namespace: namespace,
		postponed: &sync.Map{},
		trouble:   rate.NewLimiter(troublePerSecond, 10),
		PriorityQueue: priorityqueue.New(controllerName, func(o *priorityqueue.Opts[reconcile.Request]) {
			o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](200*time.Millisecond, 30*time.Second)
		}),
	}
}

func (q queue) add(priority int, clusters ...client.ObjectKey) {
	for _, cluster := range clusters {
		if cluster.Name != "" && (q.namespace == "" || cluster.Namespace == q.namespace) {
			q.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, reconcile.Request{NamespacedName: cluster})
		}
	}
}

// addTroubled paces the passes of all children that are unreachable or restless. They take turns
// with the routine ones, which enough of them would otherwise starve.
func (q queue) addTroubled(cluster client.ObjectKey) {
	turn := q.trouble.Reserve()
	wait := turn.Delay()
	if wait > maxTroubleWait {
		turn.Cancel() // The debt would outlast the trouble.
	}
	q.AddWithOpts(priorityqueue.AddOpts{Priority: new(priorityRoutine), After: wait}, reconcile.Request{NamespacedName: cluster})
}

// place is when a Cluster's next pass may come, and at what priority.
type place struct {
	notBefore time.Time
	priority  int
}

// postpone gives a Cluster's next pass that place, whatever queues it meanwhile. Its own damage and
// repair have done so, ahead of other damaged children.
func (q queue) postpone(cluster client.ObjectKey, priority int, wait time.Duration) {
	q.postponed.Store(cluster, place{notBefore: time.Now().Add(wait), priority: priority})
}

// GetWithPriority is how the workers take their next Cluster.
func (q queue) GetWithPriority() (reconcile.Request, int, bool) {
	for {
		request, priority, closed := q.PriorityQueue.GetWithPriority()
		value, _ := q.postponed.Load(request.NamespacedName)
		back, ok := value.(place)
		if !ok {
			return request, priority, closed
		}
		wait := time.Until(back.notBefore)
		if wait <= 0 {
			q.postponed.Delete(request.NamespacedName)
		}
		q.AddWithOpts(priorityqueue.AddOpts{Priority: &back.priority, After: wait}, request)
		q.Done(request)
	}
}
