// Package lab runs Remora's world on loopback: a real management API server, real child API servers with
// their controllers, and stand-ins for Rancher (package rancher) and the kubelet (package kubelet).
//
//	l, err := lab.Start(ctx, lab.Options{})
//	defer l.Close()
//
//	web, err := l.Import(ctx, lab.ClusterOptions{Namespace: "prod", Name: "web"}) // Healthy and Connected.
//	manager, err := l.StartManager(ctx, lab.ManagerOptions{Args: []string{"--namespace=prod"}})
//
//	mark := web.Child.Server.Mark()
//	err = web.Child.Server.WipeNamespace(ctx, rancher.AgentNamespace)
//	err = web.WaitHealthy(ctx)
//	writes, err := mark.Writes(lab.RemoraUser) // What the repair did, from the audit log.
//
//	result, err := l.Remora(ctx, "check", "-A")
//
// Tests use package labtest, which shares servers between tests and cleans up after them.
//
// # Where to look
//
//   - A cluster in any state: ClusterOptions, Lab.AddCluster, Cluster.Link, Cluster.StartRival.
//   - Damage in a child: Child.Client, Child.EditAgent, Child.Kubelet, and the finalizers,
//     webhooks, cleanup Job and sweep of rancher.Cluster.
//   - Trouble with access: Child.Server (Stop, Start, RevokeToken, CertConfig) and Cluster.SetKubeconfig.
//   - Trouble with Rancher: Lab.Rancher (SetFault, StopIngress, RotateCA, Upgrade, Restore, SetSetting).
//   - Fleets: Lab.Plug takes a simulated child in place of a real one.
//
// Scenarios can share a Lab if each has its own namespace and passes it to the manager. One that changes
// Lab.Rancher, or anything else that is cluster-wide, needs its own. A Pool makes that cheap.
//
// # Programs
//
// etcd and Kubernetes come from KUBEBUILDER_ASSETS, else micromamba, else setup-envtest. The last has no
// controller manager, so a real child then fails with tools.ErrNoControllerManager. Remora is built from
// this module unless REMORA_BIN names a binary. The working directory must be inside the module.
package lab
