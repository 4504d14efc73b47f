package workload

import (
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/podutil"
	"github.com/remora/remora/internal/redact"
	"github.com/remora/remora/internal/text"
)

// Clock is what the age of a pod is judged by.
type Clock struct {
	Now              time.Time
	Skew, StuckAfter time.Duration
}

// Clock is the agent's, for the programs that it needs.
func (s Snapshot) Clock() Clock { return Clock{Now: s.Now, Skew: s.Skew, StuckAfter: s.StuckAfter} }

func (c *Component) String() string {
	w := c.workload()
	return w.Namespace + "/" + w.Name
}

// workload is the program as the diagnosis of pods takes it.
func (c *Component) workload() Snapshot {
	w := Snapshot{Signs: c.Signs, Pods: podutil.Staying(c.Pods), StuckAfter: c.StuckAfter, Skew: c.Skew}
	var selector labels.Set
	if len(w.Pods) > 0 {
		pod := w.Pods[0]
		w.Namespace, w.Name, selector = pod.Namespace, pod.Name, labels.Set{}
		if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "DaemonSet" {
			w.Name = owner.Name
		}
		for _, key := range []string{"k8s-app", "app", "component", "name"} {
			if pod.Labels[key] != "" {
				selector[key] = pod.Labels[key]
			}
		}
		if len(pod.Spec.Containers) > 0 {
			w.Container = pod.Spec.Containers[0].Name
		}
	}
	if c.Service != nil {
		w.Namespace, w.Name, selector = c.Service.Namespace, c.Service.Name, c.Service.Spec.Selector
	}
	if d, ok := c.Deployment.Found(); ok {
		w.Name, w.Declared, w.Rolling = d.Name, podutil.Containers(d.Spec.Template.Spec), podutil.Rolling(d)
	}
	w.Namespace, w.Name, w.Selector = text.Short(w.Namespace), text.Short(w.Name), text.Short(selector.String())
	w.Customization = "the chart or manifest of " + w.Name
	w.Now, w.Images, w.Variables = c.Now, w.Customization, w.Customization
	w.Secrets = func() *redact.Secrets {
		secrets := &redact.Secrets{}
		c.Teach(secrets)
		return secrets
	}
	return w
}

func (c *Component) rollout() []appsv1.DeploymentCondition {
	if d, ok := c.Deployment.Found(); ok {
		return d.Status.Conditions
	}
	return nil
}

// NeedsSigns says what to read about the program's pods.
// A program without pods has no signs.
func (c *Component) NeedsSigns() Needs {
	if len(podutil.Staying(c.Pods)) == 0 {
		return Needs{}
	}
	w := c.workload()
	needs := w.Needs(true)
	needs.Events = !w.running()
	return needs
}

// NeedsSurroundings ends the search there: the programs that this program needs in turn are not read.
func (c *Component) NeedsSurroundings() SurroundingsNeeds {
	needs := c.workload().NeedsSurroundings(c.rollout())
	needs.DNS, needs.Neighbours, needs.Corefiles = false, false, false
	return needs
}

// Explain adds why the program does not run to the cause that says so.
func (c *Component) Explain(down cause.Cause) cause.Cause {
	why := c.notRunning()
	if why.Known() {
		down.What += ": " + why.What
		down.Remedy = strings.TrimSpace(why.Remedy + " " + down.Remedy)
	}
	return unseen(down.Showing(why.Evidence...), c.Err())
}

// Faulty reports whether it is known why the program does not run.
func (c *Component) Faulty() bool { return c.notRunning().Known() }

// Unseen is a sentence about what could not be read of the program, or nothing.
func (c *Component) Unseen() string { return unseen(cause.Cause{}, c.Err()).Remedy }

func (c *Component) notRunning() cause.Cause {
	w := c.workload()
	d, deployed := c.Deployment.Found()
	switch {
	case deployed && ptr.Deref(d.Spec.Replicas, 1) == 0:
		return cause.Cause{What: "its Deployment has 0 replicas",
			Remedy: "Scale it up." + finding.InDownstream + "kubectl -n " + w.Namespace + " scale deployment " + w.Name + " --replicas=1."}
	case c.Deployment.Absent() && c.Pods.Exists() && len(w.Pods) == 0:
		return cause.Cause{What: "no Deployment or pod matches its Service", Remedy: "Install it again, or correct the Service's selector."}
	}
	why := w.NotRunning(c.rollout())
	_, crashes := w.first(w.crashing)
	waited := slices.ContainsFunc(w.Pods, func(pod *corev1.Pod) bool {
		return w.age(pod.CreationTimestamp) > min(startGrace, w.StuckAfter)
	})
	if why.ID != "" || crashes || !waited || w.running() {
		return why
	}
	// Unlike the agents, these programs have readiness probes, and only their logs say why a probe fails.
	logged := w.Logged()
	if !logged.Known() {
		return why.Showing(logged.Evidence...)
	}
	logged.What = "its pod is not ready, and its log says that " + logged.What
	return logged
}

// Teach adds to secrets all that the pods were given, and the pods of the programs that they need.
func (s Signs) Teach(secrets *redact.Secrets) {
	secrets.Add(s.Given)
	dns, _ := s.Around.DNS.Found()
	neighbours, _ := s.Around.Neighbours.Found()
	for _, c := range []*Component{dns, neighbours.Network} {
		if c != nil {
			secrets.Add(c.Given)
		}
	}
}
