package model

import (
	"reflect"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/test/upstream"
)

// pod is an agent. It keeps what its Secret held when that was mounted.
type pod struct {
	name                string
	revision            int
	template            corev1.PodTemplateSpec
	deployment, account types.UID
	created             metav1.Time
	pulled              time.Time
	// crashed is true while it waits out a back-off, which ends at pulled.
	running, crashed bool
	token            string
	// connects is true if its variables and its Secret let it connect, while Rancher accepts the token.
	connects bool
}

func (p *pod) current(d *appsv1.Deployment) bool {
	return reflect.DeepEqual(p.template, d.Spec.Template)
}

// rollOut is the Deployment controller and the kubelet. An old pod stays until the new one runs.
func (ch *child) rollOut() {
	d := ch.agent()
	if d != nil && !ch.foreign() {
		ch.knownForeign = false
	}
	wanted := d != nil && ptr.Deref(d.Spec.Replicas, 1) > 0
	current := func(p *pod) bool { return p.current(d) }
	ch.stopPods(func(p *pod) bool {
		return !wanted || p.deployment != d.UID || !p.running && !current(p) || !ch.has(&corev1.Pod{ObjectMeta: named(cattleSystem, p.name)})
	})
	if wanted && !slices.ContainsFunc(ch.pods, current) && ch.accountUID() != "" {
		ch.createPod(d)
	}
	if i := slices.IndexFunc(ch.pods, current); i >= 0 {
		p := ch.pods[i]
		if p.token == "" {
			ch.readSecret(p)
		}
		if !p.running && p.token != "" && !time.Now().Before(p.pulled) {
			ch.startPod(p)
		}
	}
	ch.editAgent(ch.countPods)
}

func (ch *child) countPods(d *appsv1.Deployment) {
	var current, old upstream.Pods
	for _, p := range ch.pods {
		count := &old
		if p.current(d) {
			count = &current
			metav1.SetMetaDataAnnotation(&d.ObjectMeta, upstream.RevisionAnnotation, strconv.Itoa(p.revision))
		} else if current.All == 0 {
			delete(d.Annotations, upstream.RevisionAnnotation)
		}
		count.All++
		if p.running {
			count.Ready++
		}
	}
	d.Status = upstream.DeploymentStatus(d, current, old, now())
}

// createPod gives each pod a ReplicaSet of its own, with the same name.
func (ch *child) createPod(d *appsv1.Deployment) {
	pull := 2 * time.Second
	if ch.owner.slow > 0 {
		pull = 6 * time.Minute
	}
	ch.revision++
	rs := upstream.NewReplicaSet(d, strconv.Itoa(ch.revision), ch.revision)
	ch.add(rs)
	obj := upstream.NewPod(get[appsv1.ReplicaSet](ch.store, cattleSystem, rs.Name))
	obj.Name = rs.Name
	ch.add(obj)
	ch.pods = append(ch.pods, &pod{
		name: obj.Name, revision: ch.revision, template: d.Spec.Template, deployment: d.UID, account: ch.accountUID(), created: now(),
		pulled: time.Now().Add(pull),
	})
	ch.owner.w.after(pull, ch.owner.soon)
}

// readSecret leaves the pod without a token while its Secret is absent.
func (ch *child) readSecret(p *pod) {
	volumes, mounted := upstream.MountSecrets(&p.template.Spec, func(name string) *corev1.Secret {
		return get[corev1.Secret](ch.store, cattleSystem, name)
	})
	if !mounted {
		return
	}
	p.token = string(volumes[p.template.Spec.Volumes[0].Name]["token"])
	agent, _ := endpoint.StartAgent(upstream.NewContainer(p.template.Spec.Containers[0], volumes), ch.owner.accepts)
	p.connects = agent != nil && agent.Embedded && endpoint.Answers(agent.URL)
}

// startPod also runs an agent that would exit on its own variables. So that agent replaces the old pod, and the
// repair meets a disconnected cluster. A pod crashes only where a test or a draw says so.
func (ch *child) startPod(p *pod) {
	if ch.owner.cutOff > 0 {
		ch.crash(p)
		return
	}
	p.running, p.crashed = true, false
	ch.starts++
	ch.owner.w.logf("%s: %s starts with %s", ch.name, p.name, p.token)
	edit(ch.store, cattleSystem, p.name, func(obj *corev1.Pod) { obj.Status = upstream.RunningPod(obj, now()) })
	ch.stopPods(func(other *pod) bool { return other != p })
}

// crash goes straight to the kubelet's longest back-off.
func (ch *child) crash(p *pod) {
	p.running, p.crashed, p.pulled = false, true, time.Now().Add(upstream.LongestBackOff)
	ch.owner.w.logf("%s: %s crashes", ch.name, p.name)
	edit(ch.store, cattleSystem, p.name, func(obj *corev1.Pod) { obj.Status = upstream.CrashedPod(obj, now()) })
	ch.owner.w.after(upstream.LongestBackOff, ch.owner.soon)
}

func (ch *child) stopPods(stop func(*pod) bool) {
	ch.pods = slices.DeleteFunc(ch.pods, func(p *pod) bool {
		if stop(p) {
			ch.remove(&corev1.Pod{ObjectMeta: named(cattleSystem, p.name)}, &appsv1.ReplicaSet{ObjectMeta: named(cattleSystem, p.name)})
		}
		return stop(p)
	})
}

// works reports whether a pod has all that it needs to connect.
func (ch *child) works(p *pod) bool {
	return p.running && p.connects && ch.owner.accepts(p.token) && p.account == ch.accountUID()
}
