// Command embed runs a gate inside a Go program, which is then its planner.
//
// Usage: embed AEGIS_TOML ACTION...
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"aegis/gate"
	"aegis/gate/config"
	"aegis/gate/service"
	"aegis/gate/wire"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: embed AEGIS_TOML ACTION...")
	}
	if err := run(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func run(configFile string, actions []string) (err error) {
	cfg, err := config.Load(configFile)
	if err != nil {
		return err
	}
	// The service also takes drivers, sensors, `aegis stop` and the config's broker.
	agent, err := service.Start(context.Background(), cfg, service.Options{Arm: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, agent.Close()) }()
	<-agent.Ready()

	answers := make(chan wire.Event, 1) // Reply must not block
	from := gate.Origin{Sender: "embed", Reply: func(answer wire.Event) { answers <- answer }}
	for _, action := range actions {
		// An error here is a *wire.HaltError, after a denial too, or a *wire.Error.
		if _, err := agent.Submit(gate.Intent{Origin: from, Name: action}); err != nil {
			return err
		}
		// The intent is only queued so far, and a halt may yet overtake it.
		answer := <-answers
		if err := answer.Err(); err != nil {
			return err
		}
		fmt.Printf("%s\n", answer.AppendJSON(nil))
	}
	return nil
}
