// Upload a scan, wait for it, and print its text. Needs the .NET 10 SDK, and no package.
//   PAGEMILL_URL=http://127.0.0.1:8000 PAGEMILL_API_KEY=... dotnet run Submit.cs -- scan.pdf
#:property PublishAot=false
#:property UseAppHost=false
using System.Text.Json.Nodes;

var url = Environment.GetEnvironmentVariable("PAGEMILL_URL") ?? "http://127.0.0.1:8000";
var key = Environment.GetEnvironmentVariable("PAGEMILL_API_KEY") ?? "none";
using var http = new HttpClient { BaseAddress = new Uri($"{url}/v1/") };
http.DefaultRequestHeaders.Authorization = new("Bearer", key);

using var form = new MultipartFormDataContent();
form.Add(new StreamContent(File.OpenRead(args[0])), "files", Path.GetFileName(args[0]));
var job = await Json(http.PostAsync("jobs", form));
while (job["finished_at"] is null)
    job = await Json(http.GetAsync($"jobs/{job["id"]}?wait=30"));

var documents = await Json(http.GetAsync($"jobs/{job["id"]}/documents"));
foreach (var document in documents["items"]!.AsArray())
{
    if (document!["error"] is { } error)
        throw new InvalidDataException($"{document["path"]}: {error}");
    Console.Write(await Text(http.GetAsync($"documents/{document["id"]}/result?format=txt")));
}

static async Task<JsonNode> Json(Task<HttpResponseMessage> call) => JsonNode.Parse(await Text(call))!;

static async Task<string> Text(Task<HttpResponseMessage> call)
{
    using var response = await call;
    var body = await response.Content.ReadAsStringAsync();
    return response.IsSuccessStatusCode ? body : throw new HttpRequestException(body);
}
