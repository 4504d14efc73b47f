package workload

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/remora/remora/internal/cause"
)

// further follows a symptom to the object behind it. The symptom may be unknown.
// An object replaces the symptom's cause only where it proves a fault that gives this very symptom. Anything less is noted.
func (s Snapshot) further(symptom cause.Cause, pod *corev1.Pod) cause.Cause {
	if pod == nil {
		return symptom
	}
	why := symptom
	for _, look := range []func(cause.Cause, *corev1.Pod) cause.Cause{
		s.limited, s.nodeNetworkDown, s.policyBlocks, s.unresolved, s.overloaded, s.misdirected,
	} {
		if found := look(symptom, pod); found.Known() {
			why = found
			break
		}
	}
	if !why.Known() {
		return why
	}
	why = s.noteScriptRoute(why, symptom)
	return unseen(s.notePressure(s.noteAdmission(why, pod)), s.Around.Err())
}

// unseen says what could not be read, since the cause may be there.
func unseen(why cause.Cause, err error) cause.Cause {
	if err != nil {
		why.Remedy += " Remora could not look further: " + err.Error() + "."
	}
	return why
}

// unreachable reports whether a request got no connection, which is what a broken network in the cluster gives.
func unreachable(why cause.Cause) bool {
	switch why.Failure.Why {
	case cause.TimedOut, cause.NoRoute, cause.Refused:
		return true
	default:
		return pingHangs(why) || nameFails(why)
	}
}

// nameFails includes a name that is not found, since curl says the same where DNS does not answer.
func nameFails(why cause.Cause) bool {
	return why.Failure.Why == cause.NoSuchHost || why.Failure.Why == cause.NoResolver
}

// main is the program's own container, as admission has left it.
func (s Snapshot) main(pod *corev1.Pod) corev1.Container {
	return *cmp.Or(named(pod.Spec.Containers, s.Container), named(s.Declared, s.Container), &corev1.Container{})
}

func named(containers []corev1.Container, name string) *corev1.Container {
	for i := range containers {
		if containers[i].Name == name {
			return &containers[i]
		}
	}
	return nil
}
