package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/remora/remora/api/v1alpha1"
	"github.com/remora/remora/test/lab"
	"github.com/remora/remora/test/lab/kube"
	"github.com/remora/remora/test/lab/labtest"
)

// play breaks a cluster, and tells what follows. Every line comes from a status or an audit log.
func (s *stage) play(ctx context.Context, scene scene, c *lab.Cluster) error {
	paragraph(scene.story)
	fmt.Println()
	row(plain, "Cluster", fmt.Sprintf("%s, which Rancher knows as %s", c.Key(), c.Rancher.ID))
	if scene.cover != nil {
		if err := scene.cover(ctx, s.Lab, c); err != nil {
			return err
		}
		if _, err := s.await(ctx, c, settled); err != nil {
			return err
		}
	}
	if scene.leftAlone == "" {
		if err := c.Annotate(ctx, v1alpha1.HoldAnnotation, "the demo is looking"); err != nil {
			return err
		}
	}
	child, management := c.Child.Server.Mark(), s.Management.Mark()
	detect, err := s.breakAndDiagnose(ctx, scene, c)
	if err != nil {
		return err
	}
	if scene.leftAlone != "" {
		writes, err := writesTo(c, child, management)
		if err != nil || len(writes) > 0 {
			return errors.Join(err, fmt.Errorf("expected no write, and there were %q", writes))
		}
		row(green, "Remora wrote", "Nothing. "+scene.leftAlone)
		row(plain, "Times", "detect "+seconds(detect))
		return nil
	}

	repair, reconnect, err := s.letRepair(ctx, scene, c)
	if err != nil {
		return err
	}
	writes, err := writesTo(c, child, management)
	if err != nil {
		return err
	}
	row(plain, "Remora wrote", writes...)
	row(green, "Rancher says", rancherSays(c))
	last := "reconnect " + seconds(reconnect)
	if scene.staysConnected {
		last = "never disconnected"
	}
	row(plain, "Times", fmt.Sprintf("detect %s, repair %s, %s", seconds(detect), seconds(repair), last))
	return nil
}

func (s *stage) breakAndDiagnose(ctx context.Context, scene scene, c *lab.Cluster) (detect time.Duration, err error) {
	if err := scene.damage(ctx, s.Lab, c); err != nil {
		return 0, err
	}
	broken := time.Now()
	if _, err := s.await(ctx, c, func(status labtest.Status) error { return has(status, scene.findings[0]) }); err != nil {
		return 0, err
	}
	detect = time.Since(broken)

	status, err := s.await(ctx, c, func(status labtest.Status) error {
		if c.Rancher.Connected() != scene.staysConnected {
			return errors.New("Rancher says " + rancherSays(c))
		}
		for _, reason := range scene.findings {
			if err := has(status, reason); err != nil {
				return err
			}
			if scene.leftAlone == "" && status.Finding(reason).Action == "" {
				return fmt.Errorf("%s has no repair", reason)
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	row(red, "Rancher says", rancherSays(c))
	for _, reason := range scene.findings {
		row(yellow, "Remora found", fmt.Sprintf("%s: %s", reason, status.Finding(reason).Message))
	}
	return detect, nil
}

func (s *stage) letRepair(ctx context.Context, scene scene, c *lab.Cluster) (repair, reconnect time.Duration, err error) {
	if err := c.Patch(ctx, fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, v1alpha1.HoldAnnotation)); err != nil {
		return 0, 0, err
	}
	released := time.Now()
	if _, err := s.await(ctx, c, func(status labtest.Status) error {
		for _, f := range status.Findings {
			if slices.Contains(scene.findings, f.Reason) || f.Action == v1alpha1.RestoreObjects {
				return fmt.Errorf("%s still stands", f.Reason)
			}
		}
		return nil
	}); err != nil {
		return 0, 0, err
	}
	repair = time.Since(released)

	if err := c.WaitHealthy(ctx); err != nil {
		return 0, 0, err
	}
	if scene.recovered != nil {
		if err := lab.Wait(ctx, func(ctx context.Context) error { return scene.recovered(ctx, s.Lab, c) }); err != nil {
			return 0, 0, err
		}
	}
	reconnect = time.Since(released) - repair
	_, err = s.await(ctx, c, settled)
	return repair, reconnect, err
}

func (s *stage) await(ctx context.Context, c *lab.Cluster, check func(labtest.Status) error) (status labtest.Status, err error) {
	err = lab.Wait(ctx, func(ctx context.Context) (err error) {
		if status, err = labtest.ReadStatus(ctx, s.Lab, c); err != nil {
			return err
		}
		return check(status)
	})
	return status, err
}

func has(status labtest.Status, reason v1alpha1.Reason) error {
	if status.Finding(reason).Reason == "" {
		return fmt.Errorf("there is no finding %s", reason)
	}
	return nil
}

func settled(status labtest.Status) error {
	if ready := status.Condition(v1alpha1.ReadyCondition); ready.Status != metav1.ConditionTrue {
		return fmt.Errorf("the import is not Ready: %s: %s", ready.Reason, ready.Message)
	}
	if status.RedeployPending || slices.ContainsFunc(status.Repairs, v1alpha1.Repair.Open) {
		return errors.New("a repair is not confirmed")
	}
	return nil
}

func rancherSays(c *lab.Cluster) string {
	word := map[bool]string{true: "True", false: "False"}
	return fmt.Sprintf("AgentDeployed=%s, Connected=%s", word[c.Rancher.AgentDeployed()], word[c.Rancher.Connected()])
}

// writesTo lists what Remora has written to the child, and to Rancher's and Fleet's objects.
func writesTo(c *lab.Cluster, child, management kube.Mark) ([]string, error) {
	inChild, childErr := child.Writes(c.ManagerUser())
	inManagement, managementErr := management.Writes(lab.RemoraUser)
	var lines []string
	for _, w := range slices.Concat(inChild, inManagement) {
		line := fmt.Sprintf("%-6s %s/%s", w.Verb, w.Resource, w.Name)
		switch {
		case w.Code >= 300:
		case slices.Contains(inChild, w):
			lines = append(lines, line)
		case w.Name == c.Rancher.ID && w.Group == "management.cattle.io":
			lines = append(lines, line+" in Rancher, to ask for one redeploy")
		case strings.HasSuffix(w.Group, ".cattle.io"):
			lines = append(lines, line+" in "+w.Group)
		}
	}
	return lines, cmp.Or(childErr, managementErr)
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2fs", d.Seconds()) }
