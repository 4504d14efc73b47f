package simchild

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
)

// bodyLimit is the largest request body, as on a real server.
const bodyLimit = 3 << 20

var requestParser = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// plainText is an answer that is not JSON.
type plainText string

// call is a request for a resource.
type call struct {
	*http.Request
	key
	user        string
	subresource string
	body        []byte
}

func (c *Child) serve(w http.ResponseWriter, r *http.Request) {
	sleep(r.Context(), c.oneWay())
	w.Header().Set("Date", c.store.now().UTC().Format(http.TimeFormat))
	info, err := requestParser.NewRequestInfo(r)
	if err != nil {
		writeError(w, r, err)
		return
	}
	user, known := c.authenticate(r)
	c.record(user, info)
	if c.misbehave(w, r) {
		return
	}
	var answer any
	if known {
		answer, err = c.answer(r, user, info)
	} else {
		err = apierrors.NewUnauthorized("Unauthorized")
	}
	sleep(r.Context(), c.oneWay())
	if err != nil {
		writeError(w, r, err)
		return
	}
	switch a := answer.(type) {
	case *watcher:
		c.stream(w, r, a)
	case plainText:
		w.Header().Set("Content-Type", "text/plain")
		_, _ = io.WriteString(w, string(a))
	case Object:
		code := http.StatusOK
		if info.Verb == "create" {
			code = http.StatusCreated
		}
		writeObject(w, r, code, present(r, a))
	case objectList:
		writeObject(w, r, http.StatusOK, a)
	default:
		writeJSON(w, http.StatusOK, a)
	}
}

func (c *Child) answer(r *http.Request, user string, info *request.RequestInfo) (any, error) {
	if doc, ok := documents()["/"+strings.Trim(info.Path, "/")]; ok {
		return doc, nil
	}
	i := slices.IndexFunc(resources, func(res *resource) bool {
		return res.Resource == info.Resource && res.Group == info.APIGroup && res.kind.Version == info.APIVersion
	})
	if i < 0 || info.Subresource != "" && !slices.Contains(resources[i].subresources(), info.Subresource) {
		return nil, genericError(http.StatusNotFound, "")
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, bodyLimit))
	if err != nil {
		return nil, apierrors.NewRequestEntityTooLargeError(err.Error())
	}
	q := call{r, key{resources[i], info.Namespace, info.Name}, user, info.Subresource, body}
	if !q.resource.is(namespaced) {
		q.namespace = ""
	}
	switch path.Join(info.Verb, q.subresource) {
	case "get", "get/status":
		return c.get(q.key)
	case "get/log":
		return c.serveLog(q)
	case "list":
		return c.serveList(q)
	case "watch":
		return c.serveWatch(q)
	case "create":
		return c.serveCreate(q)
	case "update", "update/status":
		return c.serveUpdate(q, func(Object) ([]byte, error) { return q.body, nil })
	case "patch", "patch/status":
		return c.serveUpdate(q, q.patch)
	case "delete":
		return c.serveDelete(q)
	}
	return nil, apierrors.NewMethodNotSupported(q.resource.GroupResource, info.Verb)
}

func wantsMetadata(r *http.Request) bool {
	return strings.Contains(r.Header.Get("Accept"), "as=PartialObjectMetadata")
}

// present returns obj in the form that the client accepts.
func present(r *http.Request, obj Object) Object {
	if !wantsMetadata(r) {
		return obj
	}
	partial := meta.AsPartialObjectMetadata(obj)
	partial.SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind("PartialObjectMetadata"))
	return partial
}

func genericError(code int, message string) error {
	return apierrors.NewGenericServerResponse(code, "", schema.GroupResource{}, "", message, 0, false)
}

var statusType = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}

// statusOf blames the client for any error that is not a Status: those come from parsing its input.
func statusOf(err error) *metav1.Status {
	known, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		known = apierrors.NewBadRequest(err.Error())
	}
	status := known.Status()
	status.TypeMeta = statusType
	return &status
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	status := statusOf(err)
	writeObject(w, r, int(status.Code), status)
}

var protobufSerializer = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

// writeObject answers in protobuf where a real server would, since JSON costs a client several times the CPU.
func writeObject(w http.ResponseWriter, r *http.Request, code int, obj runtime.Object) {
	if !strings.HasPrefix(r.Header.Get("Accept"), runtime.ContentTypeProtobuf) {
		writeJSON(w, code, obj)
		return
	}
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	w.WriteHeader(code)
	_ = protobufSerializer.Encode(obj, w) // It fails only if the client has left.
}

func writeJSON(w http.ResponseWriter, code int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(v) // It fails only if the client has left.
}
