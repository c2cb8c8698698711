// Operator is a small controller and webhook for the tests of application deletion. It runs in a pod
// under its service account, and each flag gives it one job. It notes what it does in /journal/log.
package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
)

const account = "/var/run/secrets/kubernetes.io/serviceaccount/"

var (
	name      = flag.String("name", "operator", "its field manager")
	finalize  = flag.String("finalize", "", "the path of a collection whose objects get its finalizer")
	recreate  = flag.String("recreate", "", "the path of a collection in which it keeps -object")
	keep      = flag.String("object", "", "an object, as JSON, in which OWNER stands for the UID in /journal/owner")
	provision = flag.String("provision", "", "the provisioner whose released volumes it reclaims")
	serve     = flag.Bool("serve", false, "serve /admit and /convert on port 8443")

	client *http.Client
)

type object struct {
	Metadata struct {
		Name, ResourceVersion, DeletionTimestamp string
		Finalizers                               []string
		Annotations                              map[string]string
	}
	Spec   struct{ PersistentVolumeReclaimPolicy string }
	Status struct{ Phase string }
}

func main() {
	flag.Parse()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(read("ca.crt"))
	client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	if *serve {
		http.HandleFunc("/admit", admit)
		http.HandleFunc("/convert", convert)
		go func() { log.Fatal(http.ListenAndServeTLS(":8443", "/tls/tls.crt", "/tls/tls.key", nil)) }()
	}
	for range time.Tick(300 * time.Millisecond) {
		for _, o := range list(*finalize) {
			reconcile(o)
		}
		if *recreate != "" {
			create()
		}
		if *provision != "" {
			reclaim()
		}
	}
}

func reconcile(o object) {
	const finalizer = "example.com/cleanup"
	m := o.Metadata
	switch has := slices.Contains(m.Finalizers, finalizer); {
	case !has && m.DeletionTimestamp == "":
		m.Finalizers = append(m.Finalizers, finalizer)
	case has && m.DeletionTimestamp != "":
		m.Finalizers = slices.DeleteFunc(m.Finalizers, func(f string) bool { return f == finalizer })
		note("cleaned " + m.Name)
	default:
		return
	}
	finalizers, _ := json.Marshal(m.Finalizers)
	call(http.MethodPatch, *finalize+"/"+m.Name, fmt.Sprintf(`{"metadata":{"resourceVersion":%q,"finalizers":%s}}`, m.ResourceVersion, finalizers), nil)
}

func create() {
	owner, _ := os.ReadFile("/journal/owner") // until it is there, the API server rejects an object that needs it
	if call(http.MethodPost, *recreate, strings.ReplaceAll(*keep, "OWNER", string(owner)), nil) {
		note("made")
	}
}

func reclaim() {
	const volumes = "/api/v1/persistentvolumes"
	for _, o := range list(volumes) {
		m, due := o.Metadata, o.Status.Phase == "Released" && o.Spec.PersistentVolumeReclaimPolicy == "Delete"
		if due && m.Annotations["pv.kubernetes.io/provisioned-by"] == *provision && m.DeletionTimestamp == "" {
			note("reclaimed " + m.Name)
			call(http.MethodDelete, volumes+"/"+m.Name, "", nil)
		}
	}
}

type review struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Request    *struct {
		UID, Name, Operation, DesiredAPIVersion string
		Objects                                 []map[string]any
	} `json:"request,omitempty"`
	Response map[string]any `json:"response"`
}

func answer(w http.ResponseWriter, r *http.Request, respond func(*review) map[string]any) {
	var v review
	if err := json.NewDecoder(r.Body).Decode(&v); err != nil || v.Request == nil {
		http.Error(w, "not a review", http.StatusBadRequest)
		return
	}
	v.Response = respond(&v)
	v.Response["uid"], v.Request = v.Request.UID, nil
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v)
}

func admit(w http.ResponseWriter, r *http.Request) {
	answer(w, r, func(v *review) map[string]any {
		note("admitted " + v.Request.Operation + " " + v.Request.Name)
		return map[string]any{"allowed": true}
	})
}

func convert(w http.ResponseWriter, r *http.Request) {
	answer(w, r, func(v *review) map[string]any {
		note("converted")
		for _, o := range v.Request.Objects {
			o["apiVersion"] = v.Request.DesiredAPIVersion
		}
		return map[string]any{"convertedObjects": v.Request.Objects, "result": map[string]string{"status": "Success"}}
	})
}

func list(path string) []object {
	var all struct{ Items []object }
	if path != "" {
		call(http.MethodGet, path, "", &all)
	}
	return all.Items
}

func call(method, path, body string, into any) (ok bool) {
	server := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	request, err := http.NewRequest(method, "https://"+server+path, strings.NewReader(body))
	if err != nil {
		log.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+string(read("token")))
	request.Header.Set("User-Agent", *name)
	if request.Header.Set("Content-Type", "application/json"); method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := client.Do(request)
	if err != nil {
		log.Print(err)
		return false
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode < http.StatusMultipleChoices && (into == nil || json.Unmarshal(text, into) == nil)
}

func read(file string) []byte {
	text, err := os.ReadFile(account + file)
	if err != nil {
		log.Fatal(err)
	}
	return text
}

func note(text string) {
	journal, err := os.OpenFile("/journal/log", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		log.Fatal(err)
	}
	defer journal.Close()
	fmt.Fprintln(journal, *name, text)
}
