package kube

import (
	corev1 "k8s.io/api/core/v1"
)

// Program is the path of the drydock binary in Drydock's image.
const Program = "/usr/local/bin/drydock"

// ExecutorContainer returns a container that runs one of the hidden "drydock executor" commands, which do an
// operation's work inside its Job. The caller adds the volume mounts and the user.
func ExecutorContainer(image, executor string, args ...string) corev1.Container {
	return corev1.Container{
		Name: "executor", Image: image, Command: []string{Program}, Args: append([]string{"executor", executor}, args...),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
	}
}
