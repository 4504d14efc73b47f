package management

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/remora/remora/internal/read"
	"github.com/remora/remora/internal/text"
)

// codecs decode what they can. An API server stores custom resources that their Go types refuse,
// and client-go fails a whole list or watch over one of them.
var codecs runtime.NegotiatedSerializer = partialCodecs{serializer.NewCodecFactory(Scheme).WithoutConversion()}

type partialCodecs struct{ runtime.NegotiatedSerializer }

func (c partialCodecs) DecoderToVersion(d runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return c.NegotiatedSerializer.DecoderToVersion(partialDecoder{d}, version)
}

// partialDecoder leaves out the fields that do not decode, and marks their objects for read.Unreadable.
type partialDecoder struct{ whole runtime.Decoder }

func (d partialDecoder) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	obj, gvk, err := d.whole.Decode(data, defaults, into)
	if err == nil || gvk == nil || !Scheme.Recognizes(*gvk) {
		return obj, gvk, err
	}
	if strings.HasSuffix(gvk.Kind, "List") {
		obj, err = decodeList(data, *gvk)
	} else {
		obj, err = decodeObject(data, *gvk)
	}
	if err == nil && reflect.TypeOf(obj) == reflect.TypeOf(into) {
		reflect.ValueOf(into).Elem().Set(reflect.ValueOf(obj).Elem())
		obj = into
	}
	return obj, gvk, err
}

func decodeList(data []byte, gvk schema.GroupVersionKind) (runtime.Object, error) {
	var raw metav1.List
	if err := kjson.Unmarshal(data, &raw); err != nil {
		return nil, err
	}
	list, err := Scheme.New(gvk)
	if err != nil {
		return nil, err
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	items := make([]runtime.Object, len(raw.Items))
	for i, item := range raw.Items {
		if items[i], err = decodeObject(item.Raw, gvk); err != nil {
			return nil, err
		}
	}
	if place, ok := list.(metav1.ListInterface); ok {
		place.SetResourceVersion(raw.ResourceVersion)
		place.SetContinue(raw.Continue)
	}
	return list, meta.SetList(list, items)
}

func decodeObject(data []byte, gvk schema.GroupVersionKind) (runtime.Object, error) {
	decode := func(data []byte) (runtime.Object, error) {
		obj, err := Scheme.New(gvk)
		if err != nil {
			return nil, err
		}
		return obj, kjson.Unmarshal(data, obj)
	}
	obj, err := decode(data)
	if err == nil {
		return obj, nil
	}
	kept, why := prune(data, "", func(part json.RawMessage) error {
		_, err := decode(part)
		return err
	})
	if obj, err = decode(kept); err != nil {
		return nil, err
	}
	marks, err := meta.Accessor(obj)
	if err != nil {
		return nil, err
	}
	read.MarkUnreadable(marks, fmt.Errorf("%s %s cannot be decoded: %s",
		gvk.GroupKind(), path.Join(marks.GetNamespace(), marks.GetName()), text.Clean(why, 400)))
	return obj, nil
}

// prune returns a JSON value without the parts that try refuses, or nil if nothing of it is sound, and says what is
// wrong with the first. try decodes a value as if the object had nothing else.
func prune(value json.RawMessage, field string, try func(json.RawMessage) error) (kept json.RawMessage, why string) {
	err := try(value)
	if err == nil {
		return value, ""
	}
	var fields map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case json.Unmarshal(value, &fields) == nil && try(json.RawMessage("{}")) == nil:
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			part, wrong := prune(fields[name], field+"."+name, func(v json.RawMessage) error { return try(encode(map[string]json.RawMessage{name: v})) })
			if fields[name], why = part, cmp.Or(why, wrong); part == nil {
				delete(fields, name)
			}
		}
		kept = encode(fields)
	case json.Unmarshal(value, &items) == nil && try(json.RawMessage("[]")) == nil:
		for i := range items {
			part, wrong := prune(items[i], fmt.Sprintf("%s[%d]", field, i), func(v json.RawMessage) error { return try(encode([]json.RawMessage{v})) })
			if items[i], why = part, cmp.Or(why, wrong); part == nil {
				return nil, why // A shorter list would pass for a whole one.
			}
		}
		kept = encode(items)
	}
	if why == "" {
		return nil, strings.TrimPrefix(field, ".") + " " + describe(err)
	}
	return kept, why
}

func encode(parts any) json.RawMessage {
	data, _ := json.Marshal(parts) // They were JSON a moment ago.
	return data
}

// describe quotes no value, which may be a credential, or change with each check-in.
func describe(err error) string {
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case errors.As(err, new(*time.ParseError)):
		return "is not a time of the form 2006-01-02T15:04:05Z"
	case !ok:
		return "is not of the expected form"
	case strings.HasPrefix(mismatch.Value, "number "):
		return "is a number that does not fit an " + mismatch.Type.Kind().String()
	default:
		return fmt.Sprintf("has the type %s in place of %s", mismatch.Value, mismatch.Type.Kind())
	}
}
