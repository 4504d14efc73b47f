package machines

import (
	"slices"
	"strings"

	"github.com/remora/remora/internal/capi"
	"github.com/remora/remora/internal/cause"
	"github.com/remora/remora/internal/finding"
	"github.com/remora/remora/internal/text"
)

// neverCheckedIn keeps what is certain apart from what is a hint: an unreachable server-url, a wrong
// CA and user data that never ran all leave the same objects behind.
func neverCheckedIn(s *Snapshot, machines []capi.Machine) finding.Finding {
	f := finding.MachineAgentNeverCheckedIn.On(s.Cluster.Ref(),
		"Nothing has reached Rancher from %s, although the infrastructure is ready and a plan is waiting, so Rancher stays at %s.",
		list(machines), rancherSays)
	causes := s.certainCauses(machines)
	for _, certain := range causes {
		f.Message += " Certain: " + certain + "."
	}
	hints := s.hints(machines)
	for _, hint := range hints {
		f.Message += " Hint: " + hint + "."
	}
	if len(causes)+len(hints) == 0 {
		f.Message += " From here, a server-url (" + text.URL(s.Server.URL) +
			") that the machine cannot reach, a wrong CA and user data that never ran look the same."
	}
	return f.From("installer").WithRemedy(f.Remedy + replacing(machines))
}

func (s *Snapshot) certainCauses(machines []capi.Machine) []string {
	var causes []string
	if strings.TrimSpace(s.Server.URL) == "" {
		causes = append(causes, "Rancher's server-url is empty, so the installer has no address to call")
	}
	if s.Server.CACerts == "" && !s.Server.Doubts("cacerts") && (s.StrictVerify == "true" || s.StrictVerify == "" && s.Server.StrictTLS) {
		causes = append(causes,
			"TLS verification is strict (agent-tls-mode or STRICT_VERIFY) and the cacerts setting is empty, so the installer stops. "+
				s.Server.UsePublicCA()+" "+strings.TrimSuffix(s.Server.ChangeCACerts(), "."))
	}
	tokens, _ := s.ExpiredTokens.Found()
	if expired := slices.DeleteFunc(slices.Clone(machines), func(m capi.Machine) bool { return !tokens[m.Name] }); len(expired) > 0 {
		causes = append(causes, "the bootstrap token of "+list(expired)+" has expired, so whatever held the installer up, "+
			"it now gets 401 and the machine has to be replaced")
	}
	return causes
}

func (s *Snapshot) hints(machines []capi.Machine) []string {
	var hints []string
	if cause.IsLoopback(s.Server.URL) {
		hints = append(hints, "server-url is "+text.URL(s.Server.URL)+", a loopback address, "+
			"which on a machine almost certainly leads to the machine itself")
	}
	if s.UserDataDropped {
		hints = append(hints, "the Hetzner node driver is reported to drop the user data, and the installer with it, "+
			"unless userDataFromFile is on in the machine config")
	}
	newest := slices.MaxFunc(machines, func(a, b capi.Machine) int { return a.Created.Compare(b.Created) })
	reachedSince := func(m capi.Machine) bool { return (m.Joined || m.InstallerRan) && !m.Created.Before(newest.Created) }
	if slices.ContainsFunc(s.Machines, reachedSince) {
		hints = append(hints, "a machine that is no older has reached Rancher, which points at this machine or its pool, "+
			"and not at Rancher's settings")
	}
	return hints
}
