// Package mcpserver lets an LLM client drive a robot through its gate, by the Model Context Protocol.
package mcpserver

import (
	"context"
	"fmt"
	"log/slog"
	"os/signal"
	"syscall"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"aegis/cmd/aegis/cli"
	"aegis/gate/client"
	"aegis/gate/parts"
)

// Commands returns mcp.
func Commands() []*cobra.Command {
	var remote cli.Remote
	var longestMove time.Duration
	cmd := &cobra.Command{
		Use:   "mcp --broker URL --robot NAME --key FILE --identity FILE",
		Short: "Let an LLM client drive the robot, as an MCP server on stdin and stdout",
		Long: `Let an LLM client drive the robot, as an MCP server on stdin and stdout.

Each action of the robot's rules is a tool, beside check, status and emergency_stop. An action
is checked before it is sent, and its call returns when the driver is done. If the client
cancels that call or goes away, the robot is halted. There is no tool that resets.`,
		Example: "  aegis mcp --broker mqtt://localhost --robot rover1 --key planner.key --identity identity.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if remote.Broker.URL == "" || len(remote.Robots) != 1 || remote.Key == "" || remote.Identity == "" {
				return cli.Usagef("mcp needs --broker URL, one --robot NAME, --key FILE and --identity FILE")
			}
			if longestMove <= 0 {
				return cli.Usagef("--longest-move needs a time above zero, such as 10m")
			}
			if err := remote.Validate(); err != nil {
				return err
			}
			gate, err := remote.Dial(remote.Robots[0])
			if err != nil {
				return err
			}
			defer gate.Close()
			// A client or a terminal that has gone must not kill this process before it has halted the robot.
			signal.Ignore(syscall.SIGPIPE)
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
			defer stop()
			s := &server{gate: gate, longestMove: longestMove, log: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))}
			return s.run(ctx, remote.Robots[0])
		},
	}
	remote.AddFlags(cmd)
	cmd.Flags().DurationVar(&longestMove, "longest-move", 10*time.Minute, "halt the robot if the driver is not done after this `TIME`")
	return []*cobra.Command{cmd}
}

const instructions = `These tools drive the real robot %q through a safety gate. People may be standing next to it.
Call one action at a time, and read its outcome: only "done" means that the robot has finished it.
If an action is "not_allowed", nothing happened: read the reason and plan again.
If the outcome is "unknown", do not repeat the action until status has shown what happened.
Once the robot is "halted", only a person can reset it: tell them why it halted.
If anything seems unsafe, call emergency_stop at once.`

// catalogueWait is how long the first list of tools is held back for want of the robot's actions.
const catalogueWait = 3 * time.Second

type server struct {
	mcp         *mcp.Server
	gate        *client.Remote
	longestMove time.Duration
	log         *slog.Logger
	// offered is the robot's actions as tools, by tool name.
	offered map[string]*mcp.Tool
}

// run serves until the client or ctx ends, and then until each call has tidied up.
func (s *server) run(ctx context.Context, robot string) error {
	s.mcp = mcp.NewServer(&mcp.Implementation{Name: "aegis", Title: "Aegis: " + robot, Version: parts.Version()}, &mcp.ServerOptions{
		Instructions: fmt.Sprintf(instructions, robot),
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}},
	})
	s.mcp.AddReceivingMiddleware(endCallsWith(ctx))
	s.addFixedTools()
	s.refreshActions(ctx)
	go func() {
		for {
			select {
			case <-s.gate.CatalogueChanged():
				s.refreshActions(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	if err := s.mcp.Run(ctx, new(mcp.StdioTransport)); ctx.Err() == nil {
		return err
	}
	return nil
}

// endCallsWith cancels calls at a shutdown, where the library would wait for them.
func endCallsWith(shutdown context.Context) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(shutdown, cancel)()
			return next(ctx, method, request)
		}
	}
}
