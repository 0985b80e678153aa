"""Keys, made as the docs say."""

import subprocess


def openssl(*arguments, **options):
    return subprocess.run(["openssl", *arguments], capture_output=True, text=True, **options)


def key_pair(private="key.pem", public="public.pem", curve="prime256v1"):
    openssl("ecparam", "-name", curve, "-genkey", "-noout", "-out", private, check=True)
    openssl("ec", "-in", private, "-pubout", "-out", public, check=True)
