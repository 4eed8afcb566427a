package main

import (
	"github.com/spf13/cobra"

	"github.com/muster-log/muster/proto"
)

func (a *app) buildCommand() *cobra.Command {
	var (
		f     signFlags
		flags imageFlags
	)
	c := &cobra.Command{
		Use:   "build",
		Short: "Attest that a source gives these launch digests",
		Long: `Attest, with a builder's key, that building a source gave these launch digests.
A device accepts a release once enough organisations have said so.`,
		Example: `  muster build --key builder.key --source https://github.com/example/image@$COMMIT \
    --launch snp:$MEASUREMENT --artifact out/initrd`,
		Args: cobra.NoArgs,
	}
	f.registerApproval(c)
	flags.register(c, "an artefact: a `FILE` to hash, or NAME=ALG:HEX (repeats)")
	c.RunE = func(c *cobra.Command, _ []string) error {
		im, err := flags.image()
		if err != nil {
			return err
		}
		s, err := a.signing(c.Context(), &f)
		if err != nil {
			return err
		}
		build := &proto.Build{
			Origin: s.origin, Service: s.service, Issued: s.issued, Lifts: s.lifts,
			Source: im.source, Launches: im.launches, HostConfigs: im.hostConfigs, Artifacts: im.artifacts,
		}
		return s.signAndPublish(c.Context(), build, nil)
	}
	return c
}
