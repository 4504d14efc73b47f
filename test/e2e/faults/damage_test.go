package faults

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/test/bench/rig"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/rancher"
	"github.com/remora/remora/test/upstream"
)

type damage struct {
	name string
	do   func(*rig.Member) error
}

func unsetFeatures(m *rig.Member) error { return m.EditAgent(lab.UnsetEnv("CATTLE_FEATURES")) }

// spoilToken leaves an agent that Rancher turns away.
func spoilToken(m *rig.Member) error {
	agent, err := m.Agent()
	if err != nil {
		return err
	}
	var secret corev1.Secret
	var pods corev1.PodList
	if err := errors.Join(m.Sim.Get(agent.Namespace, lab.Env(agent, "CATTLE_CREDENTIAL_NAME"), &secret),
		m.Sim.List(agent.Namespace, &pods)); err != nil {
		return err
	}
	secret.Data["token"] = []byte("no-longer-accepted")
	errs := []error{m.Sim.Seed(&secret)}
	for i := range pods.Items {
		errs = append(errs, m.Sim.Delete(&pods.Items[i]))
	}
	return errors.Join(errs...)
}

// orphanWebhooks needs two deletes before the restore.
func orphanWebhooks(m *rig.Member) error {
	validating, mutating := upstream.Webhooks()
	return errors.Join(m.Sim.Seed(validating, mutating), m.Wipe())
}

// holdNamespace needs a patch of each held object before the restore.
func holdNamespace(m *rig.Member) error {
	held := func(name string) error {
		return m.Sim.Seed(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Namespace: rancher.AgentNamespace, Name: name, Finalizers: []string{"controller.cattle.io/secrets-controller"},
		}})
	}
	return errors.Join(held("one"), held("two"), m.Wipe())
}

// rebind needs a delete and a create, between which the binding looks as if someone had removed it.
func rebind(m *rig.Member) error {
	var binding rbacv1.ClusterRoleBinding
	if err := m.Sim.Get("", "cattle-admin-binding", &binding); err != nil {
		return err
	}
	other := &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: binding.Name}, Subjects: binding.Subjects, RoleRef: binding.RoleRef,
	}
	other.RoleRef.Name = "view"
	return errors.Join(m.Sim.Delete(&binding), m.Sim.Seed(other))
}
