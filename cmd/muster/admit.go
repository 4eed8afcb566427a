package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/muster-log/muster/builds"
	"github.com/muster-log/muster/proto"
)

func (a *app) admitCommand() *cobra.Command {
	var (
		f     signFlags
		loose evidenceFlags
		asOf  timeFlag
		name  string
	)
	c := &cobra.Command{
		Use:   "admit [BUNDLE...]",
		Short: "Admit machines",
		Long: `Admit a CPU with its GPUs and switches, with a fleet key. The machine replaces any
other with that CPU. Give its reports as loose files, or give bundles from
"muster collect", or folders of them. The reports become public.`,
		Example: `  muster admit --key fleet.key bundles/
  muster admit --key fleet.key --cpu report.bin --certs vcek.der --certs ask-ark.pem --gpu gpus.json`,
	}
	f.registerApproval(c)
	loose.register(c)
	c.Flags().Var(&asOf, "as-of", "judge the vendors' certificates at this earlier time; audits report it")
	c.Flags().StringVar(&name, "name", "", "a public `LABEL` for one machine")
	c.RunE = func(c *cobra.Command, args []string) error {
		names, err := filesIn(args, ".json")
		switch {
		case err != nil:
			return err
		case (len(names) > 0) == loose.given(), loose.given() && loose.cpu == "":
			return errors.New("give either bundles or --cpu FILE")
		case name != "" && len(names) > 1:
			return errors.New("--name is for one machine")
		}
		read := readBundle
		if loose.given() {
			names, read = []string{loose.cpu}, func(string) (*proto.Bundle, error) { return loose.bundle() }
		}
		s, err := a.signing(c.Context(), &f)
		if err != nil {
			return err
		}
		machines, err := s.machines(names, read, name, asOf)
		if err != nil {
			return err
		}
		rs, err := s.publish(c.Context(), machines...)
		if err != nil {
			return err
		}
		return a.report(rs)
	}
	return c
}

// machines signs a machine for each bundle, or none if any is not genuine.
func (s *signing) machines(files []string, read func(string) (*proto.Bundle, error), name string, asOf timeFlag) ([]builds.Signed, error) {
	checkedAt, err := s.checkedAt(asOf)
	if err != nil {
		return nil, err
	}
	verifier, err := s.verifier()
	if err != nil {
		return nil, err
	}
	var (
		machines []builds.Signed
		from     = map[string]int{}
	)
	for i, file := range files {
		if i > 0 && i%batchStatements == 0 {
			s.notef("%d of %d checked", i, len(files))
		}
		bundle, err := read(file)
		if err != nil {
			return nil, err
		}
		m, attachment, err := builds.Machine(verifier, bundle, checkedAt.AsTime())
		if err != nil {
			return nil, rejected(fmt.Errorf("%s: %w%s", file, err, asOfHint(err)))
		}
		m.Origin, m.Service, m.Issued, m.Lifts, m.Name = s.origin, s.service, s.issued, s.lifts, name
		signed, err := s.sign(m, attachment)
		if err != nil {
			return nil, err
		}
		if earlier, ok := from[m.Cpu]; !ok {
			from[m.Cpu], machines = len(machines), append(machines, signed)
		} else if !slices.Equal(machines[earlier].Subjects(), signed.Subjects()) {
			return nil, fmt.Errorf("%s: an earlier bundle has the same CPU with other devices; remove one", file)
		}
	}
	return machines, nil
}

// asOfHint suggests --as-of for an error that is about a certificate's dates.
func asOfHint(err error) string {
	if strings.Contains(err.Error(), "valid from ") {
		return "; to approve it all the same, give a time between those dates with --as-of"
	}
	return ""
}
