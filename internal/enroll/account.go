package enroll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/read"
)

// tokenTimeout is how long a child has to issue a token, and to accept it.
const tokenTimeout = 30 * time.Second

// A repair binds a role with every right to Rancher's agent, which takes an account that has them all.
var clusterAdmin = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: "cluster-admin"}

// account is what enroll keeps in a child. Each object is nil if it is absent.
type account struct {
	id, namespace string

	binding        *rbacv1.ClusterRoleBinding
	serviceAccount *corev1.ServiceAccount
	token          *corev1.Secret
}

// readAccount takes the namespace from the binding, which only an administrator can write. Without one it is
// asked, or else kube-system: Rancher's webhooks can outlive its agent, and then refuse a new namespace.
func readAccount(ctx context.Context, child client.Reader, id, asked string) (*account, error) {
	a := &account{id: id, namespace: cmp.Or(asked, metav1.NamespaceSystem)}
	var err error
	if a.binding, err = own[rbacv1.ClusterRoleBinding](ctx, child, "", a.name(), id); err != nil {
		return nil, err
	}
	if a.binding != nil {
		if i := slices.IndexFunc(a.binding.Subjects, func(s rbacv1.Subject) bool { return s.Kind == rbacv1.ServiceAccountKind && s.Name == a.name() }); i >= 0 {
			a.namespace = a.binding.Subjects[i].Namespace
		}
	}
	if asked != "" && asked != a.namespace {
		return nil, fmt.Errorf("the account is in namespace %s; leave out --child-namespace, or unenroll the cluster first", a.namespace)
	}
	if a.serviceAccount, err = own[corev1.ServiceAccount](ctx, child, a.namespace, a.name(), id); err != nil {
		return nil, err
	}
	a.token, err = own[corev1.Secret](ctx, child, a.namespace, a.name(), id)
	return a, err
}

// name has the ID, since a child that is imported again may be enrolled again before it is unenrolled.
func (a *account) name() string { return "remora-" + a.id }

func (a *account) metadata(namespace string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: a.name(), Labels: map[string]string{Label: a.id}}
}

// checkNamespace refuses one that the account would not outlast.
func (a *account) checkNamespace(ctx context.Context, child client.Reader) error {
	if strings.HasPrefix(a.namespace, "cattle-") {
		return fmt.Errorf("namespace %s is Rancher's, and the account must outlast it; choose another --child-namespace", a.namespace)
	}
	result := read.Get[corev1.Namespace](ctx, child, "", a.namespace)
	if result.Absent() {
		return fmt.Errorf("the child has no namespace %s; create it, or choose another --child-namespace", a.namespace)
	}
	return result.Err()
}

// currentToken is empty unless the Secret holds one of this ServiceAccount.
func (a *account) currentToken() string {
	if a.serviceAccount == nil || a.token == nil || a.token.Annotations[corev1.ServiceAccountUIDKey] != string(a.serviceAccount.UID) {
		return ""
	}
	return string(a.token.Data[corev1.ServiceAccountTokenKey])
}

// complete adds the steps that give the account all it lacks. With renew, that includes a new token.
func (a *account) complete(child cluster, renew bool) {
	if a.serviceAccount == nil {
		child.create(&corev1.ServiceAccount{ObjectMeta: a.metadata(a.namespace), AutomountServiceAccountToken: new(false)}, "")
	}
	binding := &rbacv1.ClusterRoleBinding{
		ObjectMeta: a.metadata(""), RoleRef: clusterAdmin,
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: a.namespace, Name: a.name()}},
	}
	if a.binding == nil || a.binding.RoleRef != clusterAdmin || !slices.Equal(a.binding.Subjects, binding.Subjects) {
		if a.binding != nil {
			child.delete(a.binding, "which was changed")
		}
		child.create(binding, "which makes that account cluster-admin")
	}
	if !renew {
		return
	}
	if a.token != nil {
		child.delete(a.token, "whose token does not work")
	}
	// A token that is requested expires, on EKS within a day, and would have to be renewed through an outage.
	token := &corev1.Secret{ObjectMeta: a.metadata(a.namespace), Type: corev1.SecretTypeServiceAccountToken}
	token.Annotations = map[string]string{corev1.ServiceAccountNameKey: a.name()}
	child.create(token, "for a token of that account that does not expire")
}

// awaitToken returns once the child's token controller has filled in the Secret.
func (a *account) awaitToken(ctx context.Context, child client.Reader) (token string, _ error) {
	err := retry(ctx, func(ctx context.Context) error {
		result := read.Get[corev1.Secret](ctx, child, a.namespace, a.name())
		if secret, found := result.Found(); found && ours(secret, a.id) {
			token = string(secret.Data[corev1.ServiceAccountTokenKey])
		}
		if token == "" {
			return cmp.Or(result.Err(), failure("the child's controller manager has put no token into Secret %s/%s within %s", a.namespace, a.name(), tokenTimeout))
		}
		return nil
	})
	return token, err
}

// retry returns the last error that try had time to find.
func retry(ctx context.Context, try func(context.Context) error) (last error) {
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, tokenTimeout, true, func(context.Context) (bool, error) {
		last = try(ctx)
		return last == nil, nil
	})
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	return last
}

// remove adds the steps that take the account away. The binding goes last, since it says where the rest is.
func (a *account) remove(child cluster) {
	if a.token != nil {
		child.delete(a.token, "")
	}
	if a.serviceAccount != nil {
		child.delete(a.serviceAccount, "")
	}
	if a.binding != nil {
		child.delete(a.binding, "")
	}
}

// removeItself is remove for a client that is this account, which loses its rights with the first deletion.
// So the binding is made the owner of the rest.
func (a *account) removeItself(child cluster) {
	owners := []metav1.OwnerReference{{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding", Name: a.binding.Name, UID: a.binding.UID}}
	why := fmt.Sprintf("and with it ServiceAccount and Secret %s/%s", a.namespace, a.name())
	child.plan.add(true, "delete", a.binding, why, func(ctx context.Context) error {
		for _, obj := range []client.Object{a.serviceAccount, a.token} {
			before, _ := obj.DeepCopyObject().(client.Object)
			obj.SetOwnerReferences(owners)
			if err := child.Patch(ctx, obj, client.MergeFrom(before)); err != nil {
				return err
			}
		}
		return child.Delete(ctx, a.binding, client.Preconditions{UID: &a.binding.UID})
	})
}
