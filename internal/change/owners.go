package change

import (
	"bytes"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Owners is an object's managedFields, divided between Remora and all other writers.
type Owners struct{ remora, others *fieldpath.Set }

// OwnersOf reads them. If an entry does not parse, no field counts as Remora's.
func OwnersOf(obj metav1.Object) Owners {
	owners := Owners{fieldpath.NewSet(), fieldpath.NewSet()}
	for _, entry := range obj.GetManagedFields() {
		if entry.FieldsV1 == nil {
			continue
		}
		fields := fieldpath.NewSet()
		if fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
			return Owners{fieldpath.NewSet(), fieldpath.NewSet()}
		}
		if entry.Manager == FieldManager {
			owners.remora = owners.remora.Union(fields)
		} else {
			owners.others = owners.others.Union(fields)
		}
	}
	return owners
}

// OnlyRemora reports whether Remora wrote the field, and nobody else wrote any part of the field.
func (o Owners) OnlyRemora(path fieldpath.Path) bool {
	return touches(o.remora, path) && !touches(o.others, path)
}

func touches(fields *fieldpath.Set, path fieldpath.Path) bool {
	below := fields
	for _, element := range path {
		below = below.WithPrefix(element)
	}
	return fields.Has(path) || !below.Empty()
}

// Entry is one entry of an object's managedFields.
type Entry = metav1.ManagedFieldsEntry

// LastWrite finds the latest of the object's entries that match. The time is by the clock of the object's cluster, or zero.
func LastWrite(obj metav1.Object, match func(Entry) bool) (manager string, at metav1.Time) {
	for _, entry := range obj.GetManagedFields() {
		// Times are in whole seconds, and of equals the later entry is the later write.
		if entry.Time != nil && !entry.Time.Before(&at) && match(entry) {
			manager, at = entry.Manager, *entry.Time
		}
	}
	return manager, at
}

// LastWritten is when Remora last wrote the object, or zero if the object does not say.
func LastWritten(obj metav1.Object) metav1.Time {
	_, at := LastWrite(obj, func(entry Entry) bool { return entry.Manager == FieldManager })
	return at
}

// Owns reports whether the JSON of the entry's fields contains that text.
func Owns(entry Entry, field string) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(field))
}
