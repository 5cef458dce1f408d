"""Made-up secrets in the forms that chats hold them in, and look-alikes that are not secrets."""

import random
import string

LETTERS_AND_DIGITS = string.ascii_letters + string.digits
HEX = "0123456789abcdef"
BEGIN, END = "-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----"

# `§` stands for the secret.
NAMED = r"""
DB_PASSWORD=§
export SERVICE_TOKEN="§"
PGPASSWORD=§ psql -h db
MYSQL_PWD='§' mysql
  PASS=§
$env:API_KEY = "§"
aws_secret_access_key = §
aws configure set aws_secret_access_key §
STRIPE_KEY=§
API_KEY_PROD=§
TOKEN_FOR_CI=§
SECRET_KEY_BASE=§
password: §
  - POSTGRES_PASSWORD=§
password: |⏎  §
password:⏎  §
"client_secret": "§"
{\"client_secret\": \"§\"}
{\\\"refresh_token\\\":\\\"§\\\"}
"A=1\nDB_PASSWORD=§\nB=2"
{'apiKey': '§'}
api_key = "§"
API_KEYS = ["0f8Hq2LmZ7xWc4Tb", "§"]
spring.datasource.password=§
https://example.org/a?access_token=§&page=2
https://example.org/a?key=§
https://acct.example.org/c?sv=2024&sig=§
Server=db;User Id=sa;Password=§;Encrypt=true
Driver={x};Uid=sa;Pwd=§;
AccountName=a;AccountKey=§==;EndpointSuffix=example.org
Endpoint=sb://a/;SharedAccessKeyName=root;SharedAccessKey=§=
host=db user=me password=§ dbname=x
jdbc:mysql://db/x?user=me&password=§
connect(host="db", password="§")
const apiKey: string = '§';
password: str = "§"
token := "§"
:password => "§"
define('DB_PASSWORD', '§');
os.environ["API_TOKEN"] = "§"
os.getenv("API_TOKEN", "§")
process.env.API_TOKEN || '§'
client.setPassword("§")
${DB_PASSWORD:-§}
<password>§</password>
<wsse:Password Type="text">§</wsse:Password>
<add key="ApiKey" value="§" />
<server password="§"/>
<key>Password</key>⏎<string>§</string>
machine example.org login me password §
machine example.org⏎  login me⏎  password §
//registry.example.org/:_authToken=§
_auth=§==
{"auths": {"example.org": {"auth": "§=="}}}
ENV API_TOKEN §
docker run -e DB_PASSWORD=§ app
- name: DB_PASSWORD⏎  value: §
    12→- name: DB_PASSWORD⏎    13→  value: "§"
{"name": "API_TOKEN", "value": "§"}
kind: Secret⏎data:⏎  first: YWRtaW4=⏎  anything: §
{"data": {"anything": "§"}, "kind": "Secret"}
client-key-data: §
kubectl create secret generic a --from-literal=password=§
variable "db_password" {⏎  type = string⏎  default = "§"⏎}
CREATE USER me WITH PASSWORD '§';
ALTER USER 'me'@'%' IDENTIFIED BY '§';
create user me identified with caching_sha2_password by '§'
requirepass §
PrivateKey = §=
psk="§"
    42→DB_PASSWORD=§
    42⇥password: §
.env:3:API_TOKEN=§
+SESSION_SECRET=§
**Password:** §
| password | § |
The password is §.
my API key is `§`
The token for the staging server is §
Authorization: Basic §==
Authorization: token §
Proxy-Authorization: §
{"Authorization": "Bearer §"}
X-Api-Key: §
PRIVATE-TOKEN: §
Ocp-Apim-Subscription-Key: §
Cookie: theme=dark; sessionid=§
Set-Cookie: sid=§; Path=/; HttpOnly
curl -b 'id=§' example.org
deploy --password §
deploy --api-key=§ --force
["deploy", "--token", "§"]
keytool -storepass §
openssl rsa -passin pass:§
curl -s -u name:§ https://example.org
curl https://example.org \⏎  --user "name:§"
mysql -u root -p§ shop
mysqldump -h db -p'§' shop
sshpass -p § ssh host
docker login -u me -p § example.org
echo § | docker login --password-stdin
redis-cli -h cache -a § ping
sqlcmd -S db -U sa -P §
htpasswd -bc users me §
gh secret set DEPLOY --body §
requests.get(url, auth=("me", "§"))
smtp.login("me@example.org", "§")
psql --dbname=postgres://r:§@db/x
redis://:§@cache:6379
https://§@example.org/me/x.git
me:§@tcp(db:3306)/x
sqlplus scott/§@db
db:5432:shop:me:§
{"kty": "EC", "crv": "P-256", "d": "§"}
https://hooks.slack.com/services/T0AAAAAAA/B0AAAAAAAA/§
https://discord.com/api/webhooks/123456789012345678/§
"""

LOOK_ALIKES = r"""
password = get_password()
password = getpass.getpass("Password: ")
DB_PASSWORD=${DB_PASSWORD}
export API_TOKEN="$API_TOKEN"
API_TOKEN=$(cat token.txt)
token: ${{ secrets.GITHUB_TOKEN }}
password: "{{ vault_db_password }}"
"max_tokens": 128000
{"input_tokens": 123456789, "token_count": 12345678}
password: string;
password: Optional[str] = None
password: z.string().min(8),
connect(user=user, password=password)
self.api_key = api_key
apiKey: process.env.OPENAI_API_KEY,
const token = await fetchAccessToken(user);
token = response.json()["access_token"]
secret = settings.OAUTH2_CLIENT_SECRET
password: hashedPassword,
API_KEY=your-api-key-here
API_KEY=<API_KEY>
password: ********
DB_PASSWORD=⏎DB_HOST=localhost
PASSWORD_FILE=/run/secrets/db_password
PWD=/home/me/tides
private_key: ~/.ssh/id_ed25519
token_url = "https://example.org/oauth2/token"
"token_type": "Bearer"
credentials: 'same-origin'
{"password": "Enter your password"}
fields = ["password", "username"]
<input type="password" name="password" placeholder="Password">
print("password: " + password)
The password is incorrect, and the token was refreshed.
Use --password to give it, or --token-file.
Tests passed: 128, bypass=enabled
key = "user_preferences_v2"
primary_key=True
cache_key = "9b74c9897bac770ffc029102a200c5de"
"key": "3f786850e387550fdab836ed7e6dc881de23001b"
public_key = "MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE7kq2Zx9LmP0w"
ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIK7mQ2xZp9Lw4TbV8nRc1YhD6fGs3JuE0aXoN5vBqWtM me@host
-----BEGIN PUBLIC KEY-----⏎MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE7kq2Zx9LmP0w⏎-----END PUBLIC KEY-----
password_hash = "5e884898da28047151d0e56f8dc6292773603d0d"
"sessionId": "0195c3a2-7b1e-7c3d-9f4a-2b6d8e0f1a3c"
session_id=0195c3a2-7b1e-7c3d-9f4a-2b6d8e0f1a3c
"nextPageToken": "CiAKGjBpNDd2Nmp2Zml2cXRwYjBpOXA"
secretName: tls-certificate-2024
"integrity": "sha512-Zx9LmP0w7kq2TbV8nRc1YhD6fGs3JuE0aXoN5vBqWtM4K7mQ2xZp9Lw=="
Token: 0x5e884898Da28047151d0E56f8dC6292773603D0d
    --- PASS: TestTides/7_hex_x9
author: Ada1815Lovelace
mkdir -p build/x86_64 && docker run -p 8080:80 app
mysql -u root -p shop
curl -u "$USER:$PASSWORD" https://example.org
Authorization: Bearer ${token}
Authorization: Bearer <token>
Set-Cookie: theme=dark; Path=/; Max-Age=31536000
ssh://git@example.org:22/me/x.git
"""


def forms(table):
    return [line.replace("⏎", "\n").replace("⇥", "\t") for line in table.strip("\n").split("\n")]


def planted(seed=0):
    """Pairs of a text and the secret in it. Each secret is different."""
    chance = random.Random(seed)

    def made(length, alphabet=LETTERS_AND_DIGITS):
        return "".join(chance.choices(alphabet, k=length))

    def vendors_keys():
        return [
            f"SG.{made(22)}.{made(43)}",
            f"dop_v1_{made(64, HEX)}",
            f"whsec_{made(32)}",
            f"hvs.{made(95)}",
            f"ghp_{made(36)}",
            f"lin_api_{made(40)}",
            f"dckr_pat_{made(27)}",
            f"dp.pt.{made(43)}",
            f"pul-{made(40, HEX)}",
            f"dapi{made(32, HEX)}",
            f"PMAK-{made(24, HEX)}-{made(34, HEX)}",
        ]

    pairs = [(form.replace("§", secret := made(24)), secret) for form in forms(NAMED)]
    for around in ("§", "Naïve (§), she said", "It is §."):
        pairs += [(around.replace("§", key), key[8:]) for key in vendors_keys()]
    for cut, line_break in ((20, "\n"), (12, "\\n"), (-3, "\n"), (18, "\n    13→")):
        pairs += [(key[:cut] + line_break + key[cut:], key[8:]) for key in vendors_keys()]
    secret = made(48)
    pairs.append((f"API_TOKEN={secret[:24]}\\\n{secret[24:]}", secret))
    for first, last, prefix in (
        ([BEGIN], [END], "{:6}→"),
        ([BEGIN], [], "{:6}\t"),
        ([BEGIN], [], "keys/deploy.pem-{}-"),
        ([BEGIN], [], "> "),
        ([BEGIN, "Proc-Type: 4,ENCRYPTED", f"DEK-Info: AES-128-CBC,{'A1' * 16}", ""], [], ""),
        ([], [END], ""),
        (["Private-Lines: 4"], [], ""),
    ):
        body = [made(length, f"{LETTERS_AND_DIGITS}+/") for length in (64, 64, 64, 22)]
        lines = [prefix.format(n) + line for n, line in enumerate([*first, *body, *last], 1)]
        pairs.append(("\n".join(lines), "".join(body)))
    return pairs


def leaked(secret, text):
    """The first 8 characters of the secret that the text holds, if it holds any."""
    pieces = (secret[at : at + 8] for at in range(len(secret) - 7))
    return next((piece for piece in pieces if piece in text), None)
