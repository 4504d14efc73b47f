// Package simchild simulates a child cluster: an in-memory Kubernetes API server on its own loopback
// TLS port, light enough that thousands run in one process. An idle child has no timers.
//
//	child, err := simchild.New(simchild.Options{RoundTrip: 50 * time.Millisecond})
//	defer child.Stop()
//
//	// Over the network, as a user.
//	token := child.IssueToken("remora") // Call again to rotate; RevokeToken ends the old one.
//	kubeconfig, config := child.Kubeconfig(token), child.RESTConfig(token)
//
//	// In process, with no delay and no request counted.
//	err = child.Seed(namespace, deployment) // Also Get, List, Delete and SetPodLog.
//	child.OnWrite(func(w simchild.Write) { /* w.Time, w.User, w.Type, w.Object */ })
//
//	// What clients did.
//	child.Requests() // Counts by user, verb, resource and name; OnRequest gives their order.
//	child.Connections()
//	child.Watches()
//
//	// Faults.
//	child.SetFault(simchild.Hang) // Until SetFault(simchild.NoFault).
//	child.DropWatches()
//	child.ExpireWatches()
//	err = child.Restart() // Or Stop, and later Start.
//
// Built-in controllers run within each write. A deleted namespace loses its contents and goes once no
// finalizer holds it. A Deployment gets a ReplicaSet and pods, starts all new pods at once, and drops
// an old pod for each new one that is Ready. Deleting a workload deletes what it owns.
//
// Not simulated: authorization (every valid token is an administrator), admission, most validation,
// server-side apply, who owns a field, deletecollection, orphaning, custom resources, pod grace periods,
// and controllers for other kinds. Lists and watches are always JSON, and later pages of a list show the
// current state rather than a snapshot.
package simchild
