package agent

import (
	"errors"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rancherv3 "github.com/remora/remora/api/rancher"
	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/rancher"
	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/target"
)

// verdict spells findings as "Reason", or "Reason:Action" where that may run, causes first.
func verdict(findings []finding.Finding) string {
	var words []string
	for _, f := range findings {
		if f.HeldBy != "" {
			f.Action = ""
		}
		words = append(words, strings.TrimSuffix(string(f.Reason)+":"+string(f.Action), ":"))
	}
	return strings.Join(words, " ")
}

func TestCheck(t *testing.T) {
	const redeploy = "RedeployPending:RequestRancherRedeploy"
	var (
		serverAt = func(version string) edit { return func(w *world) { w.Server.Version = version } }
		doubted  = func(name string) edit { return func(w *world) { w.Server.Doubted = map[string]string{name: "digest"} } }
		// sinceLongAgo makes what stands now a day old.
		sinceLongAgo edit = func(w *world) {
			for _, f := range w.findings() {
				w.Memory.Began[finding.FaultOf(f.Finding)] = longAgo.Time
			}
			_, w.Memory.Memory = w.snapshot().Learn(longAgo.Time)
		}
		bare             = all(noNamespace, without(roleRef), without(bindingRef))
		behind           = all(serverAt("v2.16.0"), sinceLongAgo)
		provenByTLS edit = func(w *world) { w.Pairing = target.Pairing{Tie: target.Labelled, CA: target.ProvenCA} }
		slowClock   edit = func(w *world) { w.Skew = -15 * time.Minute }
		rotatedCA        = all(newCA, env(rancher.EnvCAChecksum, "old"))
		triedCA     edit = func(w *world) { w.PingsLikeAnAgent, w.Server.StrictTLS = true, true }
		grace       edit = func(w *world) { w.ConnectGrace = 2 * time.Minute }
		noSettings  edit = func(w *world) { w.Server = rancher.Server{Missing: []string{"server-url", "install-uuid", "cacerts"}} }
		stuck            = terminatingFor(time.Hour, "controller.cattle.io/namespace-auth")
		orphan           = webhook(WebhookName)
		deployFails edit = func(w *world) { w.Rancher.Status.Conditions[1].Status = metav1.ConditionFalse }
		restored         = all(credential("namespace", ""), func(w *world) { w.Memory.RedeployPending = true })
		rolling          = on(Ref, func(d *appsv1.Deployment) { d.Status.Replicas = 2 })
	)
	// written has Remora write the Secret, which was created then, after the agent's start.
	written := func(created metav1.Time) edit {
		return all(on(secretRef, func(s *corev1.Secret) {
			s.CreationTimestamp, s.ManagedFields = created, []metav1.ManagedFieldsEntry{{Manager: "remora", Time: &metav1.Time{Time: noon}}}
		}), startedAt(noon.Add(-time.Minute)))
	}
	for name, tc := range map[string]struct {
		edit edit
		want string
	}{
		"an agent older than the edit of its Secret is restarted": {all(written(longAgo), disconnected), "CredentialsStale:CorrectAgent"},
		"not while it is connected":                               {written(longAgo), ""},
		"nor if its container has started since": {
			all(written(longAgo), startedAt(noon), disconnected), "RancherDisconnected",
		},
		"nor for a Secret that was only restored": {
			all(written(metav1.NewTime(noon)), disconnected), "RancherDisconnected",
		},

		"hand edits and a mirrored image are no fault": {all(handEdits, mirrored), ""},
		"spelling is no fault":                         {env(rancher.EnvServer, "https://RANCHER.example.com/"), ""},
		"the previous token is valid":                  {credential("token", "previoustoken"), ""},
		"disconnected always has a reason":             {disconnected, "RancherDisconnected"},
		"an outage is not the cluster's fault": {
			all(disconnected, func(w *world) { w.Outage = errors.New("503") }), "RancherUnavailable",
		},

		"Rancher's status makes no child healthy":     {noNamespace, "NamespaceMissing:RestoreObjects"},
		"a missing Secret is restored":                {without(secretRef), "ObjectMissing:RestoreObjects"},
		"a role removed while connected may be meant": {without(roleRef), "PermissionsChanged:RestorePermissions"},
		"once disconnected it is restored":            {all(without(roleRef), disconnected), "ObjectMissing:RestoreObjects"},
		"a narrowed role stays opt-in":                {all(narrowed, disconnected), "PermissionsChanged:RestorePermissions"},
		"a role that nothing binds is not needed":     {all(otherRole, without(roleRef)), "ImmutableFieldConflict:RecreateImmutable"},
		"nor is an account that is not used": {all(without(accountRef), without(bindingRef),
			on(Ref, func(d *appsv1.Deployment) { d.Spec.Template.Spec.ServiceAccountName = "own" })), ""},

		"a sidecar's features are not the agent's": {all(noFeatures, handEdits), "FeaturesMissing:CorrectAgent"},
		"empty features are missing":               {env(rancher.EnvFeatures, ""), "FeaturesMissing:CorrectAgent"},
		"an override is its owner's choice":        {all(agentEnv(rancher.EnvFeatures, "x"), disconnected), "FeaturesOverridden"},
		"so is a reference":                        {env(rancher.EnvFeatures, "$(MINE)"), "FeaturesOverridden"},
		"independent faults are all named": {all(disconnected, noFeatures, newCA, credential("token", "old")),
			"FeaturesMissing:CorrectAgent CredentialsStale:CorrectAgent CAChecksumMismatch:CorrectAgent"},
		"a stopped agent is not corrected": {
			all(disconnected, newCA, scaledDown), "AgentScaledDown:ScaleUpAgent CAChecksumMismatch",
		},
		"nor is a paused one": {
			all(noFeatures, on(Ref, func(d *appsv1.Deployment) { d.Spec.Paused = true })), "FeaturesMissing",
		},
		"a removal that the agent outlived stands": {
			all(without(bindingRef), sinceLongAgo, disconnected), "PermissionsChanged:RestorePermissions",
		},
		"a foreign agent's deletion hands nothing back": {all(noNamespace, disconnected, wasForeign), "ForeignAgent:RepointAgent"},
		"a child never seen may be the wrong one":       {all(bare, neverSeen, provenByTLS), "NamespaceMissing"},
		"whatever RBAC an agent has left":               {all(noNamespace, neverSeen, provenByTLS), "NamespaceMissing"},
		"not if no other is connected": {
			all(bare, neverSeen, provenByTLS, disconnected), "NamespaceMissing:RestoreObjects",
		},
		"nor if it has our token": {
			all(without(Ref), without(roleRef), without(bindingRef), neverSeen), "AgentMissing:RestoreObjects",
		},
		"an unknown token is not stale": {
			all(credential("token", "old"), func(w *world) { w.TokenOwner = read.Failed[string](errors.New("403")) }), "CheckIncomplete",
		},
		"a token that Rancher has yet to create hides no failed read": {func(w *world) {
			w.TokenOwner, w.EventsErr = read.Failed[string](rancher.ErrNoTokens), errors.New("403")
		}, "CheckIncomplete"},

		"a connected agent gets a CA that Remora has tried": {all(rotatedCA, triedCA), "CAChecksumMismatch:CorrectAgent"},
		"not one that it has not":                           {rotatedCA, "CAChecksumMismatch"},
		"nor if it starts without a checksum": {
			all(rotatedCA, triedCA, env(rancher.EnvCAChecksum, "")), "CAChecksumMismatch",
		},
		"nor if it has an address of its own": {
			all(rotatedCA, triedCA, agentEnv(rancher.EnvServer, "https://inside.example.com")), "CAChecksumMismatch",
		},
		"nor if it is stricter than Remora was": {
			all(rotatedCA, triedCA, env(rancher.EnvStrictVerify, "true"), func(w *world) { w.Server.StrictTLS = false }),
			"CAChecksumMismatch",
		},
		"a cacerts that is no PEM is not written": {
			all(disconnected, func(w *world) { w.Server.CACerts = "oops" }), "CAChecksumMismatch",
		},
		"our own bad checksum is taken back under an old pod": {all(env(rancher.EnvCAChecksum, "bad"), rolling, func(w *world) {
			w.Memory.Repaired[finding.CAChecksumMismatch.Reason] = finding.Attempt{Outcome: v1alpha1.OutcomeFailed}
		}), "CAChecksumMismatch:CorrectAgent"},
		"a pod older than its account is restarted": {newAccount, "ServiceAccountReplaced:CorrectAgent"},

		"another Rancher's agent hides all else": {
			all(otherURL, otherInstall, noFeatures, without(secretRef), disconnected), "ForeignAgent:RepointAgent",
		},
		"its leftover Secret stops a restore": {
			all(otherURL, credential("token", "theirs"), without(Ref), disconnected), "ForeignAgent:RepointAgent",
		},
		"our own leftover does not": {all(otherURL, without(Ref), disconnected), "AgentMissing:RestoreObjects"},
		"a neighbour's token is foreign": {
			all(credential("token", "neighbourtoken"), disconnected), "ForeignAgent:RepointAgent",
		},
		"so is another installation at the same URL": {
			all(otherInstall, credential("token", "theirs"), disconnected), "ForeignAgent:RepointAgent",
		},
		"another URL of ours holds other repairs": {
			all(otherURL, without(secretRef), newCA, disconnected), "ServerURLMismatch:RepointAgent ObjectMissing",
		},
		"a doubt about a setting holds no restore": {
			all(doubted("agent-tls-mode"), without(Ref), disconnected), "SettingIgnored AgentMissing:RestoreObjects",
		},
		"no URL is judged by a server-url in doubt": {all(otherURL, doubted("server-url")), "SettingIgnored"},
		"no checksum by a cacerts in doubt":         {all(rotatedCA, doubted("cacerts")), "SettingIgnored"},
		"a doubt about another setting hides nothing": {
			all(rotatedCA, triedCA, doubted("agent-tls-mode")), "SettingIgnored CAChecksumMismatch:CorrectAgent",
		},
		"with our token the URL is updated":          {all(otherURL, disconnected), "ServerURLMismatch:UpdateServerURL"},
		"also while connected":                       {otherURL, "ServerURLMismatch:UpdateServerURL"},
		"without it a connected agent is left alone": {all(otherURL, credential("token", "old")), "ServerURLMismatch"},
		"a rebuilt child gets no agent": {
			all(rebuilt, noNamespace), "ChildIdentityChanged:AdoptRebuiltCluster NamespaceMissing",
		},
		"unless someone has connected one": {rebuilt, ""},
		"a running cleanup holds all":      {all(cleanupJob(time.Second, 0), noNamespace), "CleanupInProgress NamespaceMissing"},
		"a stuck one does not": {
			all(cleanupJob(time.Hour, 0), noNamespace), "NamespaceMissing:RestoreObjects CleanupJobStuck:DeleteStuckCleanupJob",
		},
		"a young deletion is awaited": {
			terminatingFor(time.Minute, "controller.cattle.io/namespace-auth"), "NamespaceTerminating",
		},
		"a stuck one is unblocked": {
			all(stuck, orphan), "WebhookBlocking:UnblockNamespace NamespaceTerminating:UnblockNamespace",
		},
		"but not of others' finalizers": {
			terminatingFor(time.Hour, "controller.cattle.io.example.com/x"), "NamespaceTerminating",
		},
		"nor under the child's own Rancher": {all(stuck, orphan, ownRancher), "HostsRancher WebhookBlocking NamespaceTerminating"},
		"whose Service goes first": {
			all(ownRancher, sinceLongAgo, stuck, without("Service cattle-system/rancher")), "HostsRancher NamespaceTerminating",
		},
		"a webhook that still runs is left alone": {
			all(orphan, with(&appsv1.Deployment{ObjectMeta: inNamespace(WebhookName)})), "WebhookBlocking",
		},
		"someone else's webhook of that name is too": {webhook("theirs"), ""},

		"a pod that has just started is no alarm": {all(disconnected, grace), "AgentConnecting"},
		"nor is a rollout":                        {all(disconnected, rolling), "AgentConnecting"},
		"but one that never ends is":              {all(disconnected, rolling, sinceLongAgo), "RancherDisconnected"},
		"and a known error needs no wait": {
			all(disconnected, grace, func(w *world) { w.Log = "dial tcp: lookup rancher.example.com: no such host" }),
			"RancherDisconnected",
		},
		"Connected is no proof while Rancher is down": {func(w *world) { w.Outage = errors.New("503") }, "RancherUnavailable"},

		"a new cleanup Job on a slow clock is new": {all(cleanupJob(15*time.Minute, 0), slowClock), "CleanupInProgress"},
		"and so is a deletion": {
			all(terminatingFor(15*time.Minute, "controller.cattle.io/namespace-auth"), slowClock), "NamespaceTerminating",
		},
		"K3s's Helm controller keeps its finalizer": {
			terminatingFor(time.Hour, "wrangler.cattle.io/on-helm-chart-remove"), "NamespaceTerminating",
		},
		"without settings no agent is patched": {
			all(otherURL, noFeatures, noSettings, disconnected), "SettingMissing FeaturesMissing",
		},
		"nor is its checksum judged":                    {all(env(rancher.EnvCAChecksum, "right"), noSettings), "SettingMissing"},
		"a foreign agent's lost Secret is not replaced": {all(without(secretRef), wasForeign, disconnected), "ForeignAgent:RepointAgent"},
		"a sibling is not adopted": {
			all(rebuilt, credential("token", "neighbourtoken"), disconnected), "ChildIdentityChanged ForeignAgent",
		},

		"an image that was pinned by hand stays": {
			all(behind, func(w *world) { w.Rancher.Status.AgentImage = "rancher/rancher-agent:v2.16.0" }), "AgentVersionSkew",
		},
		"an upgrade has its time":              {serverAt("v2.16.0"), "AgentVersionSkew"},
		"then Rancher is asked":                {behind, "AgentVersionSkew:RequestRancherRedeploy"},
		"a further upgrade has its time again": {all(behind, serverAt("v2.16.1")), "AgentVersionSkew"},
		"but not while agent-image is absent": {
			all(behind, func(w *world) { w.Server.Missing = []string{"agent-image"} }), "SettingMissing",
		},
		"nor through a tunnel to another cluster": {
			all(behind, answers(rancher.Answer{UID: "other"})), "RancherRecordMismatch AgentVersionSkew",
		},
		"nor through a tunnel that hangs": {all(behind, answers(rancher.Answer{Failure: "no answer"})), "TunnelWedged AgentVersionSkew"},
		"the UI's path is not needed for that": {
			all(behind, answers(rancher.Answer{Failure: "HTTP 404", Status: 404, OnlyUI: true})),
			"RancherNotReady AgentVersionSkew:RequestRancherRedeploy",
		},
		"a rollout is not raced":          {all(behind, rolling), "AgentVersionSkew"},
		"nor a failing deploy forced":     {all(behind, deployFails), "RancherDeployFailing AgentVersionSkew"},
		"a newer agent is not downgraded": {all(serverAt("v2.14.0"), sinceLongAgo), ""},
		"a pinned image is not behind":    {all(behind, func(w *world) { w.Rancher.Spec.AgentImageOverride = "agent:v2.15.0" }), ""},

		"a restored agent that lacks nothing is not redeployed": {restored, ""},
		"nor for a taint that it tolerates": {all(restored, tainted("node-role.kubernetes.io/control-plane"),
			on(Ref, func(d *appsv1.Deployment) {
				d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "node-role.kubernetes.io/control-plane",
					Operator: corev1.TolerationOpExists}}
			})), ""},
		"one that lacks a toleration is": {all(restored, tainted("node-role.kubernetes.io/etcd")), redeploy},
		"or its priority class": {
			all(restored, func(w *world) { w.Rancher.Spec.Customization.Scheduling.PriorityClass = &rancherv3.PriorityClass{} }), redeploy,
		},
		"or the authorized endpoint": {
			all(restored, func(w *world) { w.AuthDaemonSet = read.Absent[*appsv1.DaemonSet]() }), redeploy,
		},
		"not for a token that still works": {all(restored, credential("token", "previoustoken")), ""},
		"or one that was taken over":       {all(restored, func(w *world) { w.Memory.Repointed = true }), redeploy},
		"but only once it is connected":    {all(restored, tainted("x"), disconnected), "RancherDisconnected"},
		"and not on a guess": {
			all(restored, func(w *world) { w.ControlPlaneTaints = read.Failed[[]corev1.Taint](errors.New("403")) }), "CheckIncomplete",
		},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(verdict(healthy("v2.15.0", tc.edit).findings())).To(Equal(tc.want))
		})
	}
}

func TestAgentNotRunningNamesTheCause(t *testing.T) {
	pod := func(change func(*corev1.PodStatus)) edit {
		return func(w *world) {
			w.pods[0].Status = corev1.PodStatus{Phase: corev1.PodPending}
			change(&w.pods[0].Status)
		}
	}
	waiting := func(reason, log string) edit {
		return all(func(w *world) { w.Log = log }, pod(func(s *corev1.PodStatus) {
			s.ContainerStatuses = []corev1.ContainerStatus{{
				Name: rancher.AgentContainer, Image: "agent:1",
				State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}},
			}}
		}))
	}
	refused := func(message string) edit {
		return all(func(w *world) { w.pods = nil }, on(Ref, func(d *appsv1.Deployment) {
			d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue,
				Message: message}}
		}))
	}
	for name, tc := range map[string]struct {
		edit edit
		want string
	}{
		"a starting pod is no fault": {waiting("ContainerCreating", ""), ""},
		"until it has had its time": {
			all(waiting("ContainerCreating", ""), func(w *world) { w.StuckAfter = time.Second }), "still not ready (ContainerCreating)",
		},
		"pod security": {
			refused(`pods "agent-x1" is forbidden: violates PodSecurity "restricted:latest"`),
			`admission refuses it: violates PodSecurity "restricted:latest"`,
		},
		"quota": {
			refused(`pods "agent-x1" is forbidden: exceeded quota: small`), "ResourceQuota refuses it: exceeded quota: small",
		},
		"a webhook is no quota, whatever its name": {
			refused(`admission webhook "quota.example.com" denied the request: exceeded quota: team`),
			"admission webhook quota.example.com refuses it",
		},
		"nor is one that is down": {
			refused(`Internal error occurred: failed calling webhook "resourcequota.example.com": EOF`),
			"cannot call admission webhook resourcequota.example.com",
		},
		"a taint, without counts": {pod(func(s *corev1.PodStatus) {
			s.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
				Message: "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) had untolerated taint {gpu: yes}. preemption: 0/3 nodes"}}
		}), "no node can take it: Insufficient cpu, node(s) had untolerated taint {gpu: yes}."},
		"no server": {env(rancher.EnvServer, ""), "has no CATTLE_SERVER"},
		"no credentials": {
			container(func(c *corev1.Container) { c.VolumeMounts = nil }), "mounts nothing at /cattle-credentials",
		},
		"image pull": {waiting("ImagePullBackOff", ""), "image agent:1 cannot be pulled"},
		"DNS": {
			waiting("CrashLoopBackOff", "ERROR: https://rancher.example.com/ping is not accessible (Could not resolve host: "+
				"rancher.example.com)"), "cannot resolve the host of https://rancher.example.com",
		},
		"TLS": {
			waiting("CrashLoopBackOff", `Get "https://rancher.example.com": x509: certificate signed by unknown authority`),
			"does not trust the TLS certificate",
		},
		"strict TLS, no CA": {
			all(waiting("CrashLoopBackOff", ""), disconnected, env(rancher.EnvStrictVerify, "true")), "the cacerts setting gives it no CA",
		},
		"an unknown error is only evidence": {
			waiting("CrashLoopBackOff", "level=fatal msg=private"),
			"keeps crashing: it ends with exit code 0, after an error that Remora does not know",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, findings := NewWithT(t), healthy("v2.15.0", tc.edit).findings()
			if tc.want == "" {
				g.Expect(findings).To(BeEmpty())
				return
			}
			g.Expect(verdict(findings)).To(Equal("AgentNotRunning"))
			g.Expect(findings[0].Message).To(And(ContainSubstring(tc.want), Not(ContainSubstring("private"))))
		})
	}
}

func TestARestoredAgentHasTheClustersAssetsImage(t *testing.T) {
	for want, spec := range map[string]rancherv3.ClusterSpec{
		"manifest": {DesiredAssetsImage: "fixed"},
		"desired":  {DesiredAssetsImage: "desired"},
		"override": {DesiredAssetsImage: "desired", AssetsImageOverride: "override"},
	} {
		w := healthy("v2.16-head", without(Ref))
		w.Rancher.Spec = spec
		manifest := w.manifest()
		manifest.Deployment.Spec.Template.Spec.InitContainers = []corev1.Container{{Name: "rancher-charts-copy", Image: "manifest"}}
		_, step := Decide(w.snapshot(), noon, func() *rancher.Manifest { return manifest })
		d := step.Changes[len(step.Changes)-1].After.(*appsv1.Deployment)
		NewWithT(t).Expect(d.Spec.Template.Spec.InitContainers[0].Image).To(Equal(want))
	}
}

func TestRanchersDeployErrorIsShownWithoutWhatKubectlPrintsBeforeIt(t *testing.T) {
	applied := "exit status 1, " + strings.Repeat("clusterrole.rbac.authorization.k8s.io/cattle-admin unchanged\n", 9)
	for message, want := range map[string]string{
		applied + `Error from server: error when applying patch:\n{"spec":{}}\nfor: "./tmp/yaml-105": ` +
			`error when patching "./tmp/yaml-105": the order is wrong`: "fails: the order is wrong.",
		applied + "The Service is invalid": "fails: exit status 1, The Service is invalid.",
	} {
		w := healthy("v2.15.0", func(w *world) {
			w.Rancher.Status.Conditions[1].Status, w.Rancher.Status.Conditions[1].Message = metav1.ConditionFalse, message
		})
		NewWithT(t).Expect(w.findings()).To(ConsistOf(HaveField("Message", HaveSuffix(want))))
	}
}
