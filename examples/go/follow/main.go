// Command follow starts a collection from a service of your own, follows it, and cancels it if it runs
// past its maintenance window.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/drydock-ops/drydock/api"
	"github.com/drydock-ops/drydock/starter"
)

func main() {
	target := flag.String("target", "demo", "the registry target")
	window := flag.Duration("window", time.Hour, "cancel the collection after this long")
	flag.Parse()
	if err := collect(context.Background(), *target, *window); err != nil {
		log.Fatal(err)
	}
}

func collect(ctx context.Context, target string, window time.Duration) error {
	temporal, err := client.DialContext(ctx, envconfig.MustLoadDefaultClientOptions())
	if err != nil {
		return err
	}
	defer temporal.Close()
	drydock := starter.New(temporal, starter.Options{Requester: "maintenance-service"})

	// Pass an ID of your own instead of "" to make Start safe to retry: a repeat then starts nothing new.
	id, err := drydock.Start(ctx, "", api.RegistryGCRequest{Target: target})
	if err != nil {
		return err
	}
	inWindow, stop := context.WithTimeout(ctx, window)
	defer stop()
	raw, err := drydock.Wait(inWindow, id, func(status api.Status) { fmt.Println(status) })
	if errors.Is(err, context.DeadlineExceeded) {
		if err = drydock.Cancel(ctx, id); err == nil {
			raw, err = drydock.Wait(ctx, id, nil)
		}
	}
	if err != nil {
		return err
	}
	result, err := api.As[api.RegistryGCReport](raw)
	if err != nil {
		return err
	}
	fmt.Printf("%s %s and freed %d bytes\n", id, result.Outcome, result.Report.Removed.Bytes)
	return result.Err()
}
