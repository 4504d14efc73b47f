package management

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora/remora/internal/read"
)

func TestAnOddFieldIsLeftOutAndNamed(t *testing.T) {
	decoder, err := runtime.NewClientNegotiator(codecs, schema.GroupVersion{}).Decoder(runtime.ContentTypeJSON, nil)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	const policies = "addons.cluster.x-k8s.io/v1alpha1"
	for name, tc := range map[string]struct{ apiVersion, kind, odd, kept, why string }{
		"a number that is too large": {
			policies, "RancherImportPolicy", `"spec":{"priority":9999999999,"mode":"Observe"}`, `"spec":{"mode":"Observe"}`,
			"RancherImportPolicy.addons.cluster.x-k8s.io odd cannot be decoded: spec.priority is a number that does not fit an int32",
		},
		"a time in lower case, before a field that is kept": {
			"fleet.cattle.io/v1alpha1", "Cluster", `"status":{"agent":{"lastSeen":"2026-01-02t03:04:05z","namespace":"a"}}`, `"status":{"agent":{"namespace":"a"}}`,
			"status.agent.lastSeen is not a time of the form 2006-01-02T15:04:05Z",
		},
		"a number in an entry of a list": {
			"management.cattle.io/v3", "Cluster", `"spec":{"agentEnvVars":[{"name":"A"},{"name":"B","value":1}]}`, `"spec":{"agentEnvVars":[{"name":"A"},{"name":"B"}]}`,
			"spec.agentEnvVars[1].value has the type number in place of string",
		},
		"two fields, of which one is an object": {
			"management.cattle.io/v3", "Setting", `"default":{"a":"secret"},"value":true`, `"value":""`, "default has the type object in place of string",
		},
		"a list of values is never shortened": {
			policies, "RancherImportPolicy", `"spec":{"deny":["CorrectAgent",1]}`, `"spec":{}`, "spec.deny[1] has the type number in place of string",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			object := func(name, fields string) string {
				return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{"name":%q},%s}`, tc.apiVersion, tc.kind, name, fields)
			}
			decode := func(data string) runtime.Object {
				obj, err := runtime.Decode(decoder, []byte(data))
				g.Expect(err).NotTo(HaveOccurred())
				return obj
			}
			obj := decode(object("odd", tc.odd)).(client.Object)
			g.Expect(read.Unreadable(obj)).To(MatchError(HaveSuffix(tc.why)))
			obj.SetAnnotations(nil)
			g.Expect(obj).To(Equal(decode(object("odd", tc.kept))))

			list := decode(fmt.Sprintf(`{"apiVersion":%q,"kind":"%sList","metadata":{"resourceVersion":"7","continue":"on"},"items":[%s,%s]}`,
				tc.apiVersion, tc.kind, object("odd", tc.odd), object("sound", tc.kept))).(client.ObjectList)
			g.Expect(whole(list)).To(MatchError(HaveSuffix(tc.why)))
			g.Expect([]string{list.GetResourceVersion(), list.GetContinue()}).To(Equal([]string{"7", "on"}))
			items, err := meta.ExtractList(list)
			g.Expect(items, err).To(HaveLen(2))
			g.Expect(whole(items[1])).To(Succeed())
		})
	}
}
