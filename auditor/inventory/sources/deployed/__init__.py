"""Rendering a repository as kustomize, Helm, Flux and Argo CD would deploy it."""
