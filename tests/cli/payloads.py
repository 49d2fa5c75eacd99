"""Awkward but ordinary payloads, written by a model, with made-up secrets.

What is ‹marked so› must show nowhere, and what is «marked so» must stay. `§` is short for a marked random secret.
A line is a path if it begins with `/`, a header if with `X-`, and else a body, in which `⏎` breaks a line.
"""
RANDOM = "Zq9SeKrEt77x"
JWT = f"eyJhbGciOiJIUzI1NiJ9.‹eyJzdWIiOiIxMjMifQ›.‹{RANDOM}wRJSMeKKF2QT4fwpMeJf36POk6yJV›"
KEY = "‹MIIEvQIBADANBgkqhkiG9w0BAQEFAASC›"

SECRET = r"""
/«verify»/JWT
/«login»/password=§
/login/password=‹letmein›/next
/login/user=kim&password=‹letmein›
/login/token:§
/login/password%3D‹letmein›
/«reset-password»/§
/api/token/§/«refresh»
/files/session_§
/maps/key=§
/cart;jsessionid=§
/cards/‹4242424242424242›/«charge»
/keys/sk_live_‹abcdefghijklmnop›
/proxy/Bearer%20‹abcdefghijkl›
/ws?t=JWT&«room=7»
/callback?code=§&«state=xyz»
/callback?state=xyz&code=‹abc123›
/oauth/return?code=‹4%2F0AX4XfWh8kQ2vLp9Zt7mB3n›&«scope=email»
/cb?next=%2Fdone%3Fcode%3D§%26state%3D1
/pay?n=‹4242+4242+4242+4242›&«cents=100»
/pay?n=‹5555%205555%205555%204444›
/maps?key=AIza‹SyD4k9Qm2Xv7Lp0RtB8nWc3Hj6Ue1Yf5Zas›
/set?name=password&value=‹letmein›
/set?value=‹letmein›&name=password&value=«teal»&name=colour
/connect?url=postgres%3A%2F%2Fkim%3A§%40db%2Fshop
/access?oauth_verifier=§
X-Upstream: Bearer JWT
X-Forwarded-Creds-For: Bearer ‹opaquetokenvalue›
X-Original: Basic ‹a2ltOmh1c2hodXNo›
X-Identity: JWT
X-Debug: «using» ghp_‹16C7e42F292c6912E7710c838347Ae178B4a›
X-Redirect: https://«app.example»/cb?code=§&state=1
X-Redirect: https://app.example/cb#id=JWT
X-Database: mysql://kim:‹p/ss›‹w0rd›@«db:3306»/shop
X-Protocols: «chat», JWT
grant_type=«authorization_code»&code=§
code=‹123456›&grant_type=authorization_code&«client_id=shop»
device_code=§&«client_id=tv»
fields[0][name]=password&fields[0][value]=‹letmein›&fields[1][name]=colour&fields[1][value]=«teal»
fields%5B0%5D%5Bvalue%5D=‹letmein›&fields%5B0%5D%5Bname%5D=password
Attribute.1.Name=ApiToken&Attribute.1.Value=‹letmein›
number=‹378282246310005›&«exp=1230»
pem=-----BEGIN+PRIVATE+KEY-----%0AKEY%0A-----END+PRIVATE+KEY-----&«id=7»
private_key=-----BEGIN RSA PRIVATE KEY-----⏎KEY⏎-----END RSA PRIVATE KEY-----⏎«region=eu»
--b⏎Content-Disposition: form-data; name="file"; filename="«id_ed25519»"⏎⏎-----BEGIN OPENSSH PRIVATE KEY-----⏎KEY⏎-----END OPENSSH PRIVATE KEY-----⏎--b--
--b⏎Content-Disposition: form-data; name="number"⏎⏎‹4111 1111 1111 1111›⏎--b⏎Content-Disposition: form-data; name="city"⏎⏎«Oslo»⏎--b--
--b⏎Content-Disposition: form-data; name="meta"⏎⏎{"value":"‹letmein›","name":"password"}⏎--b--
{"access":"JWT","«expires_in":3600»}
{"card":{"number":"‹4242424242424242›","«exp_month":12»}}
{"pan":‹4242424242424242›,"«cents":4746»}
{"note":"«paid with» ‹4000-0566-5566-5556›«, declined»"}
{"cards":["‹3782 822463 10005›","‹6011111111111117›","‹2223003122003222›"]}
{"type":"password","value":"§"}
{"value":"‹letmein›","type":"password","«temporary":false»}
{"headers":[{"value":"‹letmein›","name":"X-Api-Key"},{"value":"«text/html»","name":"Accept"}]}
{"Parameters":[{"ParameterKey":"DBPassword","ParameterValue":"‹letmein›"},{"ParameterKey":"Size","ParameterValue":"«large»"}]}
{"value":{"stringValue":"‹letmein›"},"key":"db.password"}
[{"op":"replace","path":"/password","value":"‹letmein›"},{"op":"replace","path":"/city","value":"«Oslo»"}]
{"field":"password","old":"‹letmein›","new":"‹opensesame›"}
{"label":"PIN","value":‹918273›}
{"id":"api_key","values":["‹letmein›"]}
{"headers":[["authorization","‹letmein›"],["accept","«text/html»"]]}
{"rawHeaders":["Host","«shop.example»","Cookie","‹sid=abc›","Accept","«text/html»"]}
["password","‹letmein›"]
{"pair":["§","password"]}
{"dsn":"kim:§@«db»"}
«no route to» postgres://kim:§ x@db/shop
«token expired»: § «(issued today)»
{"argv":["mysql","--password","‹letmein›","--host","«db7»"]}
{"env":["«PATH=/bin»","DB_PASSWORD=‹letmein›"]}
{"grant_type":"authorization_code","code":"‹abcdef›"}
{"code":"§","«state":"xyz»"}
{"recovery_codes":["‹1111-2222›","‹3333-4444›"]}
{"dsn":"postgres://u:§#1@«db/x»"}
{"key":"-----BEGIN PRIVATE KEY-----\nKEY\n-----END PRIVATE KEY-----\n","«project":"shop»"}
{"armor":"-----BEGIN PGP PRIVATE KEY BLOCK-----\n\nKEY"}
{"hook":"xoxb-‹1234567890-abcdefghijkl›","who":"AKIA‹IOSFODNN7EXAMPLE›"}
{"JWT":"«revoked»"}
{"body":"{\"value\":\"‹letmein›\",\"name\":\"password\"}"}
{"body":"{\"t\":\"JWT\",\"n\":‹4242424242424242›}"}
{"body":"<param name=\"password\">‹letmein›</param>"}
{"body":"grant_type=authorization_code&code=‹abcdef›"}
level=error body="{\"value\":\"‹letmein›\",\"name\":\"password\"}" «status=500»
{"a":"eyJhbGciOiJIUzI1NiJ9.‹eyJzdWIiOiIxMj›
{"key":"-----BEGIN EC PRIVATE KEY-----\nKEY
{"errors":[{"type":"field","value":"‹letmein›","ms
{"url":"postgres://kim:‹letme›
<input value="‹letmein›" na
<param name="password">§</param><param name="city">«Oslo»</param>
<property><name>db.password</name><value>‹letmein›</value></property><property><name>db.host</name><value>«db7»</value></property>
<p><Value>‹letmein›</Value><Key>ApiKey</Key></p><p><Value>«teal»</Value><Key>Colour</Key></p>
<member><name>password</name><value><string>‹letmein›</string></value></member>
<dict><key>Password</key><string>‹letmein›</string><key>User</key><string>«kim»</string></dict>
<add value="‹letmein›" key="ApiKey"/><add value="«teal»" key="Colour"/>
<input value="‹letmein›" type="password"><p>«Try again»</p>
<meta content="‹letmein›" name="csrf-token"><title>«Shop»</title>
<entry key='secret'><![CDATA[‹letmein›]]></entry>
<s:Attribute Name="sessionToken"><s:AttributeValue>‹letmein›</s:AttributeValue></s:Attribute>
<soap:Body><Pay><Number>‹4242424242424242›</Number><Amount>«47.46»</Amount></Pay></soap:Body>
<soap:Fault><faultstring>«Rejected» Bearer JWT«: expired»</faultstring></soap:Fault>
<tr><td>SECRET_KEY</td><td class="code"><pre>'‹letmein›'</pre></td></tr><tr><td>DEBUG</td><td>«True»</td></tr>
env:⏎  - value: ‹letmein›⏎    name: DB_PASSWORD⏎  - name: DB_HOST⏎    value: «db7»
env:⏎  - name: API_TOKEN⏎    value: "‹letmein›"⏎  - value: «teal»⏎    name: COLOUR
tls:⏎  key: |⏎    -----BEGIN PRIVATE KEY-----⏎    KEY⏎    -----END PRIVATE KEY-----⏎  «port: 443»
broker: amqp://kim:‹a?b›‹hush›@«mq:5672»/shop
{"query":"mutation { «login»(user: \"kim\", password: \"‹letmein›\") { ok } }"}
{"query":"mutation { set(input: {value: \"‹letmein›\", key: \"api_key\"}) { «ok» } }"}
{"errors":[{"message":"Variable \"$password\" got invalid value ‹918273›; «String cannot represent a non string value»"}]}
{"errors":[{"message":"Variable \"$token\" got invalid value \"‹letmein›\"; «Expected type Int»"}]}
{"detail":[{"loc":["body","password"],"input":"§"}]}
{"detail":[{"type":"string_too_short","loc":["body","password"],"msg":"«String should have at least 8 characters»","input":"‹letmein›"},{"loc":["body","age"],"input":"«old»"}]}
{"detail":[{"input":"‹letmein›","loc":["header","x-token"],"msg":"«Field too short»"}]}
[{'type': 'too_short', 'loc': ('body', 'password'), 'msg': '«Too short»', 'input': '‹letmein›'}]
1 validation error for User⏎password⏎  «String should have at least 8 characters» [type=string_too_short, input_value='‹letmein›', input_type=str]
<QueryDict: {'user': ['«kim»'], 'password': ['‹correct horse›']}>
[(b'host', b'«shop»'), (b'authorization', b'‹letmein›')]
{"password":["«This password is too short. It must contain at least 8 characters.»"],"sent":{"password":"‹letmein›"}}
{"errors":{"password":["‹letmein› is too short"]}}
#<ActiveModel::Error attribute=password, type=«too_short», options={:count=>8, :value=>"‹letmein›"}>
Parameters: {"setting"=>{"value"=>"‹letmein›", "name"=>"smtp_password"}, "commit"=>"«Save»"}
{"errors":[{"defaultMessage":"«size must be between 8 and 64»","objectName":"user","field":"password","rejectedValue":"‹letmein›"}]}
Field error in object 'user' on field 'password': rejected value [‹letmein›]; «default message [too short]»
{"violations":[{"invalidValue":"‹letmein›","propertyPath":"create.user.password","message":"«too weak»"}]}
Header(name=Authorization, value=‹letmein›) «was refused»
[{"PropertyName":"Password","ErrorMessage":"«Too short»","AttemptedValue":"‹letmein›"}]
{"errors":[{"type":"field","value":"‹letmein›","msg":"«Invalid value»","path":"password"},{"type":"field","value":"«kim@»","path":"email"}]}
{"errors":[{"value":"‹letmein›","msg":"«Invalid value»","param":"password","location":"body"}]}
{"issues":[{"received":"‹letmein›","code":"«invalid_literal»","path":["user","token"]}]}
{"message":"\"password\" with value \"‹letmein›\" «fails to match the required pattern»","context":{"value":"‹letmein›","key":"password"}}
{"message":"Path `password` (`‹letmein›`) «is shorter than the minimum allowed length»"}
[{"instancePath":"/password","message":"«must NOT have fewer than 8 characters»","data":"‹letmein›"}]
{"error":"«upstream refused» Bearer §«: token expired»"}
{"error":"«Incorrect API key provided»: sk-proj-‹Ab3dEf6hIj9kLm2nOp5q›. «You can find yours in the console»"}
{"error":"«invalid token»: § «has expired»"}
{"error":"password=§ «was rejected by the directory»"}
{"error":"«Invalid API key» '§' «for tenant acme»"}
{"error":"«token» § «is revoked»"}
«Your password is» ‹hunter2›.
jwt.exceptions.«DecodeError»: JWT⏎  «File "auth.py", line 12, in decode»
Error: Command failed: curl -u ‹kim:letmein› «https://api.example/v1»⏎    «at ChildProcess.exithandler (node:child_process:402:12)»
«exit 1»: deploy --api-key ‹letmein› «--region eu»
«dial» kim:‹letmein›@tcp(«db:3306»)/shop: «connection refused»
«cannot reach» kim:‹letmein›@«db.example:5432»/shop
jdbc:oracle:thin:scott/‹tiger›@«db:1521»/shop
jdbc:sqlserver://«db:1433»;user=kim;password=‹letmein›;«encrypt=true»
mongodb+srv://kim:‹p@ss›/‹w0rd›@«cluster.example»/shop?«appName=a@b»
redis://:‹1234#abcd›@«cache:6379»/0 «timed out»
host=db user=kim password='‹let me in›' «sslmode=require»
«duplicate key value violates unique constraint»⏎DETAIL: Key (api_token)=(‹letmein›) «already exists».
Duplicate entry '‹letmein›' «for key 'users.reset_token'»
«IntegrityError» [SQL: INSERT INTO users (name, password) VALUES (%s, %s)] [parameters: ('kim', '‹letmein›')]
«syntax error in»: INSERT INTO users (name, password) VALUES ('kim', '‹letmein›')
«failed»: ALTER ROLE kim PASSWORD '‹letmein›'
«failed»: CREATE USER kim IDENTIFIED BY '‹letmein›'
"""

READABLE = r"""
/v1/token:refresh
/auth/oauth2callback
/apis/authentication/v1alpha1/tokens
/countries?code=NO&state=active
/errors?code=ERR_CONNECTION_RESET
/coupons?code=SUMMER2024
/orders/4242424242424241
/search?q=bearer+of+news&key=colour&value=teal
X-Challenge: Bearer realm="api", error="invalid_token"
X-Challenge: Basic realm="shop"
X-Request-Id: 42424242-4242-4242-4242-424242424242
X-Parent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01
X-Image: registry.example:5000/shop:1.2@sha256:4bf92f3577b34da6
{"code":"NOT_FOUND","message":"no such order","state":"failed"}
{"code":503,"error":"upstream timed out"}
{"code":"S3AccessDenied","client_id":"shop"}
{"code":"card_declined","param":"number"}
{"error":"invalid_grant","error_description":"The code has expired"}
{"order":"4242424242424241","sku":"1234567812345670"}
{"ms":1798192803412,"us":1798192803412003,"ns":1798192803412000007,"at":"2026-12-25T10:00:03.412Z"}
{"stamp":"20261225100008","ratio":0.4242424242424242,"big":4242424242424242.5}
{"phone":"+49 4242 4242 42","imei":"490154203237518"}
{"id":"cus_NffrFeUfNV2Hib","etag":"9f86d081884c7d659a2feaa0c55ad015"}
{"name":"colour","value":"teal"}
[{"name":"token"},{"name":"size","value":"large"}]
{"required":["password","email"],"scopes":["token","read"]}
{"detail":[{"loc":["body","email"],"msg":"not an address","input":"kim@"}]}
{"password":["This field is required."],"email":["Enter a valid email address."]}
{"errors":{"password":["is too short (minimum is 8 characters)","can't be blank"]}}
{"errors":{"password":"size must be between 8 and 128 characters"}}
{"fieldErrors":{"password":["Required"]}}
{"issues":[{"code":"invalid_type","expected":"string","received":"undefined","path":["password"]}]}
{"error":"invalid token: signature has expired"}
{"error":"Bearer token is missing"}
{"error":"Basic authentication failed"}
{"error":"secret \"db-creds\" not found"}
{"error":"Unexpected token '<' at position 0"}
{"value":[{"displayName":"Kim","mail":"kim@example.com"},{"displayName":"Al
{"pem":"-----BEGIN CERTIFICATE-----\nMIIBszCCAVmgAwIBAgIU\n-----END CERTIFICATE-----"}
{"npm_config_registry":"https://registry.example:8443/@shop/ui","region":"ASIA_PACIFIC_EAST"}
password authentication failed for user "kim"
Access denied for user 'kim'@'10.0.0.7' (using password: YES)
could not connect to postgres://db:5432/shop: connection refused
write to mailto:kim@example.com, or see http://shop.example:8080/users/kim@example.com
cannot refresh token: dial tcp 10.0.0.7:443: connection refused
Key (email)=(kim@example.com) already exists.
Duplicate entry 'kim' for key 'users.name'
INSERT INTO "users" ("password", "last_login") SELECT a, b FROM old
TypeError: x is not a function⏎    at verifyToken (/app/node_modules/.pnpm/jose@5.2.0/auth.js:10:5)
<Error><Code>InvalidToken</Code><Message>The provided token is malformed</Message></Error>
<error field="password">Pick a longer one</error>
<label for="password">Password</label><input type="password" name="password"><p>Sign in to go on</p>
<tr><th>Password</th><th>Last changed</th></tr>
"""

# Commands with their replies. A list is an array, a dict a map, and a text that begins with `+`, `-` or `:` is no string.
REDIS = [
    [(["hset", "«user:1»", "password", "‹let me in›", "colour", "«teal»"], ":«2»")],
    [(["HMSET", "user:1", "bio", "«my password»", "city", "«Oslo»", "api_key", "‹letmein›"], "+«OK»")],
    [(["SETEX", "«access_token»", "«60»", "‹letmein›"], "+«OK»")],
    [(["SET", "user:7:token", "‹let me in›", "«EX", "60»"], "+«OK»")],
    [(["SET", "session:§", "‹kim›", "«EX", "60»"], "+OK")],
    [(["MSET", "token", "‹letmein›", "colour", "«teal»"], "+OK")],
    [(["SET", "cache:7", '{"value": "‹letmein›", "name": "password"}', "«NX»"], "+OK")],
    [(["SET", "last", "JWT"], "+OK")],
    [(["SADD", "refresh_tokens", "‹letmein›", "‹opensesame›"], ":«2»")],
    [(["XADD", "logins", "*", "user", "«kim»", "password", "‹letmein›"], "1-0")],
    [(["EVAL", "return redis.call('set', KEYS[1], ARGV[1])", "1", "api_key", "‹letmein›"], "+«OK»")],
    [(["JSON.SET", "user:1", "$.password", '"‹letmein›"'], "+OK")],
    [(["get", "access_token"], "‹letmein›")],
    [(["GET", "otp:4711"], "‹918273›")],
    [(["GET", "reset_token_§"], "‹kim›")],
    [(["HGET", "user:1", "password"], "‹letmein›")],
    [(["HGETALL", "user:1"], ["name", "«kim»", "password", "‹let, me]›, ‹in now›", "colour", "«teal»"])],
    [(["HGETALL", "user:1"], {"password": "‹let, me: in›", "colour": "«teal»"})],
    [(["HGETALL", "session:7"], ["«user»", "‹kim›"])],
    [(["HSCAN", "user:1", "0"], ["0", ["password", "‹letmein›", "colour", "«teal»"]])],
    [(["MGET", "size", "token", "colour"], ["«x, large»", "‹letmein›", "«teal»"])],
    [(["HMGET", "user:1", "name", "nothing", "password"], ["«kim»", None, "‹letmein›"])],
    [(["XRANGE", "logins", "-", "+"], [["1-0", ["user", "«kim»", "password", "‹letmein›"]]])],
    [(["CONFIG", "GET", "*"], {"requirepass": "‹letmein›"})],
    [(["MULTI"], "+OK"), (["GET", "colour"], "+QUEUED"), (["GET", "token"], "+QUEUED"), (["HGETALL", "u"], "+QUEUED"),
     (["EXEC"], ["«teal»", "‹letmein›", ["password", "‹opensesame›", "city", "«Oslo»"]])],
    [(["GET", "token"], "+QUEUED"), (["EXEC"], ["‹letmein›", "‹opensesame›"])],
    [(["SET", "token", "‹letmein›"], "-«OOM command not allowed when used memory > 'maxmemory'»")],
    [(["TTL", "token"], ":«3600»"), (["KEYS", "*token"], ["a_token", "«colour»"]), (["DEL", "token", "«size»"], ":1")],
    [(["HGETALL", "form"], ["kind", "password", "«colour»", "«teal»"])],
]

MEMCACHED = [
    ("get session:§⏎", "VALUE session:§ 0 7⏎‹letmein›⏎END⏎"),
    ("set reset_token_§ «0 60 7»⏎‹letmein›⏎", "«STORED»⏎"),
    ("get JWT «colour»⏎", "«END»⏎"),
    ("get «password»⏎", "VALUE password 0 7⏎‹letmein›⏎END⏎"),
    ("delete sess:§⏎", "«NOT_FOUND»⏎"),
]
